// Asks the run that holds a stack for a clone of it: the same apps, with roots and ports of their own.
const http = require("node:http");
const { ScratchError } = require("./command.js");

/** @import {Description} from "./app.js" */
/** @typedef {Description & {env?: Record<string, string>, error?: string, exitCode?: number}} Reply */

/**
 * Resolves once the clone is ready. Until `release`, this process's variables lead to the clone.
 * The clone ends with the request, and so with this process however that ends.
 * @param {string} control
 */
async function requestClone(control) {
  const original = await firstLine(control, "GET", "/app");
  original.close();
  const clone = await firstLine(control, "POST", "/clone");
  if (clone.reply.error) {
    clone.close();
    throw new ScratchError(`the stack of this worker did not start\n${clone.reply.error}`, clone.reply.exitCode ?? 1);
  }
  // A variable that the suite lacks, or has with a value of its own, stays as it is.
  const replaced = Object.entries(original.reply.env ?? {}).filter(([name, value]) => process.env[name] === value);
  for (const [name, value] of replaced) process.env[name] = clone.reply.env?.[name] ?? value;
  return {
    /** @type {Description} */
    description: clone.reply,
    release() {
      for (const [name, value] of replaced) process.env[name] = value;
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
    const request = http.request({ socketPath, method, path, agent: false }, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (more) => {
        text += more;
        if (!text.includes("\n")) return;
        try {
          resolve({ reply: JSON.parse(text), close: () => void request.destroy() });
        } catch {
          fail(`${text.trim()}; the stack may be run by an older scratch`);
        }
      });
      response.on("error", (error) => fail(error.message)).on("end", () => fail("no answer"));
    });
    request.on("error", (error) => fail(error.message)).end();
  });
}

module.exports = { requestClone };
