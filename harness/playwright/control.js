// Talks to the control socket of a stack: for the variables that lead to it, and for a clone of it.
const fs = require("node:fs");
const http = require("node:http");
const { basename, dirname } = require("node:path");
const { ScratchError } = require("./command.js");
const { setVariables } = require("./variables.js");

/** @import {Description} from "./app.js" */
/** @typedef {Description & {env?: Record<string, string>, error?: string, exitCode?: number}} Reply */

/**
 * The stack's addresses and the app's env, as a suite gets them.
 * @param {string} control
 */
async function stackVariables(control) {
  const { reply, close } = await firstLine(control, "GET", "/app");
  close();
  return reply.env ?? {};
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
  const restore = setVariables(Object.fromEntries(replaced));
  return {
    /** @type {Description} */
    description: clone.reply,
    release() {
      restore();
      clone.close();
    },
  };
}

/**
 * @param {string} socketPath
 * @param {string} method
 * @param {string} path
 * @returns {Promise<{reply: Reply, close: () => void}>}
 */
function firstLine(socketPath, method, path) {
  return new Promise((resolve, reject) => {
    /** @param {string} why */
    const fail = (why) => reject(new ScratchError(`${method} ${path} on SCRATCH_CONTROL: ${why}`, null));
    // The path of a socket has about 100 bytes at most. Only Linux accepts a base that makes it longer.
    const dir = Buffer.byteLength(socketPath) > 103 ? fs.openSync(dirname(socketPath), "r") : undefined;
    if (dir !== undefined) socketPath = `/proc/self/fd/${dir}/${basename(socketPath)}`;
    const request = http.request({ socketPath, method, path, agent: false }, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (more) => {
        text += more;
        if (!text.includes("\n")) return;
        try {
          resolve({ reply: JSON.parse(text), close: () => void request.destroy() });
        } catch {
          fail(text.trim());
        }
      });
      response.on("error", (error) => fail(error.message)).on("end", () => fail("no answer"));
    });
    request.on("close", () => dir === undefined || fs.closeSync(dir));
    request.on("error", (error) => fail(error.message)).end();
  });
}

module.exports = { requestClone, stackVariables };
