// Puts questions to the judge. Each thread loads this module, and so has a connection of its own.
"use strict";

// These are taken now, before a test can mock them.
const { closeSync, constants, mkdirSync, openSync, readSync, writeSync } = require("node:fs");
const { resolve } = require("node:path");
const { getSystemErrorMap } = require("node:util");

const caller = require("./caller.cjs");

/** @typedef {string | number | boolean | Uint8Array | undefined} Value */
/** @typedef {Record<string, Value | Value[]>} Question */

const address = resolve(__dirname, "../../../hook");
const buffer = Buffer.alloc(4096);
let questions = -1;
let answers = -1;
let asking = false;

/**
 * Calls a function whose own use of files is not to be judged.
 * @template T
 * @param {() => T} call
 */
function unasked(call) {
  const before = asking;
  asking = true;
  try {
    return call();
  } finally {
    asking = before;
  }
}

/**
 * A list repeats its key, and undefined and false are left out.
 * @param {Question} question
 */
function encode(question) {
  const fields = [];
  for (const [key, values] of Object.entries(question)) {
    for (const value of Array.isArray(values) ? values : [values]) {
      if (value === undefined || value === false) continue;
      const bytes = typeof value === "object" ? Buffer.from(value) : Buffer.from(value === true ? "1" : `${value}`);
      fields.push(`${key}=${bytes.toString("latin1").replace(/[%&+\n]/g, encodeURIComponent)}`);
    }
  }
  return Buffer.from(`${fields.join("&")}\n`, "latin1");
}

/** @param {Buffer} message */
function exchange(message) {
  for (;;) {
    for (let sent = 0; sent < message.length; ) sent += writeSync(questions, message, sent);
    let line = "";
    while (!line.endsWith("\n")) {
      const size = readSync(answers, buffer);
      if (size === 0) throw new Error("the judge is gone");
      line += buffer.toString("latin1", 0, size);
    }
    if (!line.startsWith("who=")) return new URLSearchParams(line.slice(0, -1));
    message = encode(caller.describe());
  }
}

/** Returns the answer to hello. */
function connect() {
  const knock = openSync(`${address}/knock`, constants.O_WRONLY | constants.O_NONBLOCK);
  writeSync(knock, ".");
  closeSync(knock);
  const tickets = openSync(`${address}/tickets`, constants.O_RDONLY);
  const ticket = buffer.toString("latin1", 0, readSync(tickets, buffer, 0, 8, null));
  closeSync(tickets);
  questions = openSync(`${address}/${ticket}.ask`, constants.O_WRONLY);
  answers = openSync(`${address}/${ticket}.answer`, constants.O_RDONLY);
  const arg = [process.argv0, ...process.execArgv, ...process.argv.slice(1)];
  const { pid, ppid: parent, execPath: exe } = process;
  return exchange(encode({ op: "hello", pid, parent, exe, arg, preloaded: true }));
}

/**
 * Returns the whole answer.
 * @param {Question} question
 */
function answerTo(question) {
  if (asking) return new URLSearchParams();
  const message = encode(question);
  return unasked(() => {
    try {
      return exchange(message);
    } catch {
      questions = -1; // an answer may be on its way, and must not be taken for that of the next question
      mkdirSync(`${address}/lost`, { recursive: true });
      return new URLSearchParams("error=EACCES");
    }
  });
}

/**
 * Returns the name of the error with which the call must fail, or "".
 * @param {Question} question
 */
function ask(question) {
  return answerTo(question).get("error") ?? "";
}

/**
 * Returns libuv's number and text for the name of an error.
 * @param {string} code
 */
function systemError(code) {
  for (const [errno, [name, text]] of getSystemErrorMap()) {
    if (name === code) return { errno, text };
  }
  throw new Error(`libuv has no error ${code}`);
}

module.exports = { address, answerTo, ask, connect, systemError, unasked };
