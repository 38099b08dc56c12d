// Loads the asker into workers that have options of their own, and hides that from them.
"use strict";

const threads = require("node:worker_threads");

const caller = require("./caller.cjs");

const entry = `${__dirname}/index.cjs`;
const option = `--require=${JSON.stringify(entry)}`;
// It is set where the option was added to variables that a test has chosen.
const added = "SCRATCHKIT_ADDED_NODE_OPTIONS";

function restoreOptions() {
  const at = process.execArgv.indexOf(`--require=${entry}`);
  if (at >= 0) process.execArgv.splice(at, 1);
  if (!process.env[added]) return;
  delete process.env[added];
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS ?? "").replace(`${option} `, "").replace(option, "");
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
}

/**
 * A worker inherits the options of its parent, unless it is given env or execArgv.
 * @param {import("node:worker_threads").WorkerOptions} [options]
 */
function withAsker(options) {
  if (Array.isArray(options?.execArgv)) return { ...options, execArgv: [`--require=${entry}`, ...options.execArgv] };
  const env = options?.env;
  if (!env || typeof env !== "object" || env.NODE_OPTIONS?.includes(option)) return options;
  return { ...options, env: { ...env, NODE_OPTIONS: `${option} ${env.NODE_OPTIONS ?? ""}`, [added]: "1" } };
}

function install() {
  restoreOptions();
  const Worker = new Proxy(threads.Worker, {
    construct(real, [file, options], target) {
      caller.passToWorker();
      return Reflect.construct(real, [file, withAsker(options)], target);
    },
  });
  Worker.prototype.constructor = Worker;
  Object.assign(threads, { Worker });
}

module.exports = { install };
