// Finds the test and the line behind a call.
"use strict";

const { createHook, executionAsyncResource } = require("node:async_hooks");
const { realpathSync } = require("node:fs");
const { relative } = require("node:path");
const { fileURLToPath } = require("node:url");
const { getEnvironmentData, isMainThread, setEnvironmentData } = require("node:worker_threads");

const { replace } = require("./replace.cjs");

/** @typedef {{file?: string, line?: number}} Place */
/** @typedef {{name?: string, parent?: Test | null, loc?: Place}} Test What is used of the runner's own class. */
/** @typedef {{test?: Test, place?: Place}} Cause What set some asynchronous work going. */

/** @type {string[]} */
let sources = [];
/** @type {{test?: string, file?: string}} Set in the process that node --test has started for a file. */
let testFile = {};
/** @type {(Place & {test?: string, case?: string}) | undefined} Set in a worker: where it was started. */
let origin;
/** @type {WeakMap<object, Cause>} */
const causes = new WeakMap();
/** @type {Cause | undefined} */
let causeOfThisCall;

/**
 * Returns the innermost line of the project's own code on the stack.
 * @returns {Place | undefined}
 */
function placeOnStack() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {{stack?: NodeJS.CallSite[]}} */
  const holder = {};
  let frames;
  try {
    Error.stackTraceLimit = 60;
    Error.prepareStackTrace = (_, sites) => sites;
    Error.captureStackTrace(holder);
    frames = holder.stack;
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
  for (const frame of Array.isArray(frames) ? frames : []) {
    const name = frame.getFileName() ?? "";
    const file = name.startsWith("file:") ? fileURLToPath(name) : name;
    if (sources.some((source) => file.startsWith(`${source}/`)) && !file.includes("/node_modules/")) {
      return { file, line: frame.getLineNumber() ?? undefined };
    }
  }
}

function currentCause() {
  return causeOfThisCall ?? causes.get(executionAsyncResource());
}

/** Returns the reply to the judge's question who. */
function describe() {
  if (origin) return { ...origin, ...placeOnStack() };
  const cause = testFile.test ? currentCause() : undefined;
  const names = [];
  for (let test = cause?.test; test?.parent; test = test.parent) names.unshift(test.name);
  const declared = cause?.test?.parent && cause.test.loc?.file === testFile.file ? cause.test.loc : undefined;
  const { file, line } = placeOnStack() ?? cause?.place ?? declared ?? { file: testFile.file, line: undefined };
  return { test: testFile.test, case: names.join(" > "), file, line };
}

// The runner has async hooks on already, so this changes nothing that a test can see.
function followCauses() {
  createHook({
    init(_id, type, _trigger, resource) {
      const cause = type === "Test" ? { test: resource } : currentCause();
      if (cause) causes.set(resource, cause);
    },
  }).enable();

  // These reach their binding only after the caller has left the stack.
  const net = require("node:net");
  /** @type {[object, string[]][]} */
  const deferring = [
    [net.Socket.prototype, ["net.Socket.connect"]],
    [net.Server.prototype, ["net.Server.listen"]],
    [require("node:dgram").Socket.prototype, ["dgram.Socket.bind", "dgram.Socket.connect", "dgram.Socket.send"]],
    [require("node:fs"), ["fs.createReadStream", "fs.createWriteStream"]],
    [globalThis, "fetch" in globalThis ? ["fetch"] : []],
  ];
  for (const [holder, names] of deferring) {
    for (const name of names) replace(holder, name, callAsCause);
  }
}

/** @type {import("./replace.cjs").Replacement} */
function callAsCause(real, args) {
  const outer = causeOfThisCall;
  const cause = currentCause();
  causeOfThisCall = { test: cause?.test, place: placeOnStack() ?? cause?.place };
  try {
    return real(...args);
  } finally {
    causeOfThisCall = outer;
  }
}

/** @param {URLSearchParams} greeting The answer to hello. */
function install(greeting) {
  const suite = greeting.get("suite") ?? "";
  sources = [suite, ...greeting.getAll("source")];
  if (!isMainThread) {
    origin = /** @type {typeof origin} */ (getEnvironmentData(__filename));
  } else if (process.env.NODE_TEST_CONTEXT && !greeting.has("origin") && process.argv[1]) {
    const file = realpathSync(process.argv[1]);
    testFile = { test: relative(suite, file), file };
    followCauses();
  }
}

/** Tells the next worker where it is started. */
function passToWorker() {
  setEnvironmentData(__filename, describe());
}

module.exports = { describe, install, passToWorker };
