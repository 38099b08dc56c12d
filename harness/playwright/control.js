// Talks to the control socket of a stack: for the variables that lead to it, and for a clone of it.
const fs = require("node:fs");
const http = require("node:http");
const { basename, dirname } = require("node:path");
const { createInterface } = require("node:readline");
const { text } = require("node:stream/consumers");
const { ScratchError } = require("./command.js");
const { setVariables } = require("./variables.js");

/** @import {Description} from "./app.js" */
/** @typedef {Description & {env?: Record<string, string>, unset?: string[], error?: string, exitCode?: number}} Reply */

/**
 * The stack's addresses and the app's env, as a suite gets them, and the variables that must not be set.
 * @param {string} control
 * @returns {Promise<import("./variables.js").Variables>}
 */
async function stackVariables(control) {
  const { reply, close } = await firstLine(control, "GET", "/app");
  close();
  const otherPorts = Object.keys(process.env).filter((name) => name.startsWith("SCRATCH_PORT_"));
  const unset = [...(reply.unset ?? []), ...otherPorts].map((name) => [name, undefined]);
  return { ...Object.fromEntries(unset), ...reply.env };
}

/**
 * Asks for the same apps again, with roots and ports of their own, and resolves once they are ready.
 * Until `release`, this process's variables lead to the clone.
 * The clone ends with the request, and so with this process however that ends.
 * @param {string} control
 */
async function requestClone(control) {
  const original = await stackVariables(control);
  const clone = await firstLine(control, "POST", "/clone");
  if (clone.reply.error) {
    clone.close();
    throw new ScratchError(`the stack of this worker did not start\n${clone.reply.error}`, clone.reply.exitCode ?? 1);
  }
  // A variable to which the suite has given a value of its own stays as it is.
  const replaced = Object.entries(clone.reply.env ?? {}).filter(([name]) => process.env[name] === original[name]);
  const before = setVariables(Object.fromEntries(replaced));
  return {
    /** @type {Description} */
    description: clone.reply,
    release() {
      setVariables(before);
      clone.close();
    },
  };
}

/**
 * The end of the app's log, with the values of `pass` masked.
 * @param {string} control
 */
async function readLog(control) {
  return text(await send(control, "GET", "/log"));
}

/**
 * @param {string} control
 * @param {string} method
 * @param {string} path
 * @returns {Promise<{reply: Reply, close: () => void}>}
 */
async function firstLine(control, method, path) {
  try {
    const response = await send(control, method, path);
    for await (const line of createInterface({ input: response.on("error", () => {}) })) {
      return { reply: JSON.parse(line), close: () => void response.destroy() };
    }
    throw new Error("no answer");
  } catch (error) {
    throw new ScratchError(`${method} ${path} on SCRATCH_CONTROL: ${error}`, null);
  }
}

/**
 * @param {string} control
 * @param {string} method
 * @param {string} path
 * @returns {Promise<http.IncomingMessage>}
 */
function send(control, method, path) {
  return new Promise((resolve, reject) => {
    // The path of a socket has about 100 bytes at most. Only Linux accepts a base that makes it longer.
    const dir = Buffer.byteLength(control) > 103 ? fs.openSync(dirname(control), "r") : undefined;
    const socketPath = dir === undefined ? control : `/proc/self/fd/${dir}/${basename(control)}`;
    const request = http.request({ socketPath, method, path, agent: false }, resolve);
    // A GET is answered at once, unless the stack's process is suspended. A POST may wait for a boot.
    if (method === "GET") request.setTimeout(30_000, () => request.destroy(new Error("no answer for 30 s")));
    request.on("close", () => dir === undefined || fs.closeSync(dir));
    request.on("error", reject).end();
  });
}

module.exports = { readLog, requestClone, stackVariables };
