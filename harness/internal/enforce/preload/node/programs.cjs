// Asks about programs and signals.
"use strict";

const { accessSync, constants, statSync } = require("node:fs");
const { threadId } = require("node:worker_threads");

const files = require("./files.cjs");
const judge = require("./judge.cjs");
const { binding, replace } = require("./replace.cjs");

/** @typedef {{file: string, args: string[], cwd?: string, envPairs?: string[], stdio?: {type: string}[]}} Options */

let launches = 0;

/** @param {string} path */
function isRunnable(path) {
  try {
    return judge.unasked(() => (accessSync(path, constants.X_OK), statSync(path).isFile()));
  } catch {
    return false;
  }
}

/**
 * Searches as libuv does, along the child's own PATH.
 * @param {string} file
 * @param {string} dir
 * @param {string[]} env
 */
function find(file, dir, env) {
  const fromDir = (/** @type {string} */ name) => (name.startsWith("/") ? name : `${dir}/${name}`);
  if (file.includes("/")) return fromDir(file);
  const path = env.find((entry) => entry.startsWith("PATH="))?.slice("PATH=".length) ?? "/usr/local/bin:/bin:/usr/bin";
  return path
    .split(":")
    .map((entry) => fromDir(`${entry || "."}/${file}`))
    .find(isRunnable);
}

/**
 * Asks about the start of a program. The options that it returns load the asker into a Python or Node child.
 * @param {Options} options
 * @returns {{code?: string, id?: string, options: Options}}
 */
function askLaunch(options, replaces = false) {
  const lists = [options?.args, options?.envPairs, options?.stdio];
  if (typeof options?.file !== "string" || !lists.every((list) => Array.isArray(list ?? []))) {
    throw new Error(`guard level hook does not know how Node ${process.version} starts programs`);
  }
  const dir = `${files.absolute(options.cwd || ".") ?? "/"}`;
  const env = options.envPairs ?? Object.entries(process.env).map((entry) => entry.join("="));
  const path = find(options.file, dir, env);
  const code = options.cwd && files.ask("look", options.cwd);
  if (code || !path) return { code, options };
  const fd = (options.stdio ?? []).flatMap(({ type }, fd) => (fd > 2 && type !== "ignore" ? [fd] : []));
  const id = `${threadId}.${++launches}`;
  const answer = judge.answerTo({ op: "exec", id, path, dir, arg: options.args, env, fd, replace: replaces });
  const args = answer.has("arg") ? answer.getAll("arg") : options.args;
  const envPairs = answer.has("env") ? answer.getAll("env") : env;
  return { code: answer.get("error") ?? undefined, id, options: { ...options, args, envPairs } };
}

function install() {
  replace(binding("process_wrap").Process?.prototype, "child_process.Process.spawn", (real, args, child) => {
    // Older versions pass one object. Node 26 passes its fields one by one.
    const [file, words, cwd, envPairs, stdio, ...rest] = args;
    const isSpread = typeof file === "string";
    const { code, id, options } = askLaunch(isSpread ? { file, args: words, cwd, envPairs, stdio } : args[0]);
    if (code) return judge.systemError(code).errno;
    const result = isSpread ? real(file, options.args, cwd, options.envPairs, stdio, ...rest) : real(options);
    if (id) judge.ask({ op: "started", id, pid: result === 0 ? child.pid : 0 });
    return result;
  });
  replace(binding("spawn_sync"), "spawn_sync.spawn", (real, args) => {
    const { code, id, options } = askLaunch(args[0]);
    if (code) return { error: judge.systemError(code).errno, status: null, signal: null, output: null, pid: 0 };
    const result = real(options);
    if (id) judge.ask({ op: "started", id, pid: result.pid ?? 0 });
    return result;
  });
  replace(process, "process._kill", (real, [pid, signal]) => {
    const code = signal !== 0 && Number(pid) !== process.pid && judge.ask({ op: "signal", pid: Number(pid) });
    return code ? judge.systemError(code).errno : real(pid, signal);
  });
  if (!("execve" in process)) return;
  replace(process, "process.execve", (real, [file, args = [], env = process.env]) => {
    const envPairs = Object.entries(env).map((entry) => entry.join("="));
    const { code, options } = askLaunch({ file: `${files.absolute(file)}`, args, envPairs }, true);
    if (code) throw files.errorFor(code, "execve", file);
    return real(file, options.args, Object.fromEntries(options.envPairs?.map((pair) => pair.split(/=(.*)/s)) ?? []));
  });
}

module.exports = { install };
