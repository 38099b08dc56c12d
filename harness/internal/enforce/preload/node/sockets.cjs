// Asks about sockets and names. These bindings return libuv's number of an error, or 0.
"use strict";

const files = require("./files.cjs");
const judge = require("./judge.cjs");
const { binding, replace } = require("./replace.cjs");

const { setImmediate } = globalThis;

/**
 * @param {string} ip
 * @param {number | undefined} port
 */
function ipAddress(ip, port) {
  return `${ip.includes(":") ? `[${ip}]` : ip}:${port ?? 0}`;
}

/** @param {string} name */
function unixAddress(name) {
  return process.platform === "linux" && name.startsWith("\0") ? `@${name.slice(1)}` : files.absolute(name);
}

/**
 * Returns undefined if the socket has no address yet.
 * @param {any} handle
 */
function ownAddress(handle) {
  /** @type {{address?: string, port?: number}} */
  const own = {};
  handle.getsockname(own);
  return own.address && ipAddress(own.address, own.port);
}

/**
 * Accepts a request, and completes it with an error.
 * @param {any} request
 * @param {string | number} error
 * @param {unknown[]} more
 */
function failLater(request, error, ...more) {
  setImmediate(() => request.oncomplete(error, ...more));
  return 0;
}

/**
 * Replaces a method of a kind of socket.
 * @param {any} kind Its class.
 * @param {string} network
 * @param {string} method
 * @param {"bind" | "listen" | "connect"} op
 * @param {(args: any[], handle: any) => string | Buffer | undefined} addressOf
 */
function hook(kind, network, method, op, addressOf) {
  replace(kind?.prototype, `${network}.${method}`, (real, args, handle) => {
    const address = addressOf(args, handle);
    const code = address && judge.ask({ op, network, address, fd: handle.fd, send: method.startsWith("send") });
    if (code) {
      const { errno } = judge.systemError(code);
      // Node words an error that comes at once differently, and a real refusal comes later.
      return op === "connect" && network !== "udp" ? failLater(args[0], errno, handle, args[0]) : errno;
    }
    const result = real(...args);
    if (result === 0 && op !== "connect") {
      const own = network === "unix" ? address : ownAddress(handle);
      if (own) judge.ask({ op: "bound", network, address: own, fd: handle.fd });
    }
    return result;
  });
}

function hookSockets() {
  const { TCP } = binding("tcp_wrap");
  const { UDP } = binding("udp_wrap");
  const { Pipe } = binding("pipe_wrap");
  // A TCP socket gets its descriptor only as it is bound, so the judge cannot match its listen to its bind.
  /** @type {WeakMap<object, string>} */
  const requested = new WeakMap();
  for (const six of ["", "6"]) {
    hook(TCP, "tcp", `bind${six}`, "bind", ([ip, port], tcp) => requested.set(tcp, ipAddress(ip, port)).get(tcp));
    hook(TCP, "tcp", `connect${six}`, "connect", ([, ip, port]) => ipAddress(ip, port));
    hook(UDP, "udp", `bind${six}`, "bind", ([ip, port]) => ipAddress(ip, port));
    hook(UDP, "udp", `connect${six}`, "connect", ([ip, port]) => ipAddress(ip, port));
    hook(UDP, "udp", `send${six}`, "connect", ([, , , port, ip]) => ip && ipAddress(ip, port));
  }
  hook(TCP, "tcp", "listen", "listen", (_, tcp) => requested.get(tcp) ?? ownAddress(tcp));
  hook(Pipe, "unix", "bind", "bind", ([name]) => unixAddress(name));
  hook(Pipe, "unix", "connect", "connect", ([, name]) => unixAddress(name));
}

function hookResolvers() {
  const resolver = binding("cares_wrap");
  for (const name of ["getaddrinfo", "getnameinfo"]) {
    replace(resolver, `dns.${name}`, (real, args) => {
      const code = judge.ask({ op: "lookup", name: args[1], reverse: name === "getnameinfo" });
      return code ? failLater(args[0], judge.systemError("EAI_AGAIN").errno) : real(...args);
    });
  }
  // c-ares sends its queries itself, to servers that a test may have chosen.
  const channel = resolver.ChannelWrap?.prototype;
  const queries = Object.getOwnPropertyNames(channel ?? {}).filter((name) => name.startsWith("query"));
  for (const name of new Set(["queryA", "getHostByAddr", ...queries])) {
    replace(channel, `dns.ChannelWrap.${name}`, (real, args, self) => {
      /** @type {[string, number][]} */
      const servers = self.getServers() ?? [];
      const refused = servers.some(([ip, port]) =>
        judge.ask({ op: "connect", network: "udp", address: ipAddress(ip, port || 53), send: true }),
      );
      return refused ? failLater(args[0], "ECONNREFUSED") : real(...args);
    });
  }
}

function install() {
  hookSockets();
  hookResolvers();
}

module.exports = { install };
