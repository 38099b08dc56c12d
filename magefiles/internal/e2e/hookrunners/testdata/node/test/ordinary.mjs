// Prints the result of each call, which must be the same with the hook as without it.
import { execFile, fork, spawn, spawnSync } from "node:child_process";
import { createSocket } from "node:dgram";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import net from "node:net";
import { tmpdir } from "node:os";
import test from "node:test";
import { inspect, promisify } from "node:util";
import { Worker } from "node:worker_threads";

const checkout = process.cwd();

/** @type {[string, ...unknown[]][]} Each runs in its sync, callback and promise form. */
const fileCalls = [
  ["mkdir", "a/b/c", { recursive: true }],
  ["mkdir", "a"],
  ["mkdir", "/no/such/directory"],
  ["mkdir", "/usr", { recursive: true }],
  ["writeFile", "a/f & g+%;é", "x"],
  ["writeFile", "/no/such/file", "x"],
  ["readFile", Buffer.from("a/f & g+%;é"), "utf8"],
  ["readFile", "a"],
  ["readFile", "a\0"],
  ["stat", "missing"],
  ["access", 1],
  ["copyFile", "a/f & g+%;é", "a/g"],
  ["rename", "a/g", "a/h"],
  ["rename", "/no/such", "/no/other"],
  ["symlink", "h", "a/l"],
  ["readlink", "a/l"],
  ["chmod", "a/l", 0o600],
  ["cp", "a", "d/e", { recursive: true }],
  ["readdir", "d", { recursive: true }],
  ["mkdtemp", "no/such"],
  ["unlink", "/no/such"],
  ["rm", "d", { recursive: true }],
];

/** @type {(args: string[], options?: import("node:child_process").SpawnSyncOptions) => unknown} */
function run([file, ...args], options) {
  const { status, stdout, error } = spawnSync(file, args, options);
  return [status, `${stdout}`, error?.message];
}

/** @type {(code: string, options?: import("node:worker_threads").WorkerOptions) => Promise<unknown>} */
const inWorker = (code, options) =>
  once(new Worker(`require("worker_threads").parentPort.postMessage(${code})`, { eval: true, ...options }), "message");

/** @type {Record<string, () => unknown>} */
const otherCalls = {
  "missing is no error": () => fs.statSync("/no/such", { throwIfNoEntry: false }),
  "names of functions": () => [fs.opendirSync.name, fs.opendirSync.length, Worker.name],
  "temporary directory in the checkout": async () => {
    const dir = await fs.promises.mkdtemp(`${checkout}/made`);
    fs.mkdirSync(`${dir}/a/b`, { recursive: true });
    const { mode } = fs.statSync(dir);
    fs.rmSync(dir, { recursive: true });
    return [dir.length - checkout.length, mode];
  },
  "missing program": () => run(["no-such-program"]),
  "missing path": () => once(spawn("/no/such/program"), "exit"),
  "missing directory": () => run(["true"], { cwd: "/no/such" }),
  "variables of a program": () => run(["/usr/bin/env"], { env: { A: "1" } }),
  "variables of node": () => run([process.execPath, "-p", "[process.env, Promise.resolve(1)]"], { env: { A: "1" } }),
  "promisified execFile": () => promisify(execFile)("echo", ["a"]),
  "message from a child": () => {
    fs.writeFileSync("child.cjs", "process.send(process.argv.slice(2))");
    return once(fork("child.cjs", ["a"]), "message");
  },
  "kill a child": () => {
    const child = spawn("sleep", ["600"]);
    process.kill(Number(child.pid));
    return once(child, "exit");
  },
  "variables of a worker": () => inWorker("{...process.env}", { env: { A: "1" } }),
  "options of a worker": () => inWorker("process.execArgv", { execArgv: ["--no-warnings"] }),
  "look up": () => lookup("localhost", 4),
  "closed port": () => once(net.connect(1, "127.0.0.1"), "connect"),
  http: async () => {
    const server = createServer((_, reply) => reply.end("hello")).listen(0);
    await once(server, "listening");
    const { port } = /** @type {net.AddressInfo} */ (server.address());
    const reply = await fetch(`http://localhost:${port}`, { headers: { connection: "close" } });
    return reply.text().finally(() => server.close());
  },
  "unix socket": async () => {
    const server = net.createServer((socket) => socket.end("hello")).listen("own.sock");
    return once(net.connect("own.sock"), "data").finally(() => server.close());
  },
  datagram: async () => {
    const [server, client] = [createSocket("udp4"), createSocket("udp4")];
    await once(server.bind(0, "127.0.0.1"), "listening");
    server.on("message", (_, from) => server.send("pong", from.port, from.address));
    client.send("ping", server.address().port, "localhost");
    const [text] = await once(client, "message");
    for (const socket of [server, client]) socket.close();
    return text;
  },
};

/** @type {(name: string, call: () => unknown) => Promise<void>} */
async function show(name, call) {
  let result;
  try {
    result = await call();
  } catch (error) {
    result = { .../** @type {Error} */ (error), text: `${error}` };
  }
  const text = inspect(result, { breakLength: Infinity, compact: true }).replaceAll(process.cwd(), ".");
  console.log(`result ${name} gives ${text.replace(/such\w{6}/g, "such")}`);
}

test("calls", async () => {
  const forms = /** @type {Record<string, (...args: unknown[]) => unknown>[]} */ (
    /** @type {unknown} */ ([fs, fs.promises])
  );
  /** @type {Record<string, (name: string) => (...args: unknown[]) => unknown>} */
  const ways = {
    sync: (name) => forms[0][`${name}Sync`],
    callback: (name) => promisify(forms[0][name]),
    promise: (name) => forms[1][name],
  };
  for (const [way, pick] of Object.entries(ways)) {
    process.chdir(fs.mkdtempSync(`${tmpdir()}/`));
    for (const [name, ...args] of fileCalls) await show(`${way} ${name}`, () => pick(name)(...args));
  }
  for (const [name, call] of Object.entries(otherCalls)) await show(name, call);
});
