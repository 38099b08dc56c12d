// Asks about files.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { dirname, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");

const judge = require("./judge.cjs");
const { binding, replace } = require("./replace.cjs");

// These are taken now, before a test can mock them.
const { constants, existsSync, lstatSync, mkdirSync, readdirSync, readlinkSync, statSync } = fs;
const { cwd } = process;
const { random } = Math;
const { setImmediate } = globalThis;

// These are the flags of the calls that open a file in native code.
const reading = { flags: constants.O_RDONLY };
const writing = constants.O_WRONLY | constants.O_CREAT | constants.O_TRUNC;

/** @typedef {NodeJS.ErrnoException | undefined} Refusal */

/**
 * Returns undefined for what can name no file. The real call then fails by itself.
 * @param {unknown} name
 */
function absolute(name) {
  try {
    if (name instanceof URL) name = fileURLToPath(name);
    if (typeof name !== "string" && !ArrayBuffer.isView(name)) return undefined;
    const bytes = Buffer.from(/** @type {string | Uint8Array} */ (name));
    if (bytes.length === 0 || bytes.includes(0)) return undefined;
    return bytes.indexOf("/") === 0 ? bytes : Buffer.concat([Buffer.from(`${cwd()}/`), bytes]);
  } catch {
    return undefined;
  }
}

/**
 * Returns the error that Node gives for a failed call, or undefined if there is no code.
 * @param {string | undefined} code
 * @param {string} syscall
 * @param {unknown[]} names
 * @returns {Refusal}
 */
function errorFor(code, syscall, ...names) {
  if (!code) return undefined;
  const { errno, text } = judge.systemError(code);
  const [path, dest] = names.map((name) => (name instanceof Uint8Array ? Buffer.from(name) : name)).map(String);
  const error = new Error(`${code}: ${text}, ${syscall} '${path}'${dest ? ` -> '${dest}'` : ""}`);
  return Object.assign(error, { errno, code, syscall, path }, dest && { dest });
}

/**
 * Returns the name of the error with which a use of a file must fail, or "".
 * @param {string} use
 * @param {unknown} name
 * @param {{flags?: number, nofollow?: boolean}} [switches]
 */
function ask(use, name, switches) {
  const path = absolute(name);
  return path ? judge.ask({ op: "file", use, path, ...switches }) : "";
}

/**
 * @param {string[]} use
 * @param {unknown[]} names
 */
function askPair(use, names) {
  const path = names.map(absolute);
  return path.every(Boolean) ? judge.ask({ op: "file", use, path }) : "";
}

/**
 * @param {unknown} name
 * @param {number} flags
 */
function askOpen(name, flags) {
  return errorFor(ask("open", name, { flags: flags >>> 0 }), "open", name);
}

/**
 * Asks about a directory, and about each missing one above it.
 * @param {string} name
 * @returns {string}
 */
function askMakeAll(name) {
  const code = ask("makeDir", name);
  if (code && code !== "ENOENT") return code === "EEXIST" ? "" : code;
  return judge.unasked(() => existsSync(dirname(name))) || dirname(name) === name ? code : askMakeAll(dirname(name));
}

/**
 * Returns the first refusal for a file and all that is below it. check gets the rest of each path, from its slash on.
 * @param {unknown} top
 * @param {(rest: string, isDirectory: boolean) => Refusal} check
 * @param {(path: string) => fs.Stats} [stat] statSync follows symlinks.
 * @returns {Refusal}
 */
function askTree(top, check, stat = lstatSync, rest = "") {
  const path = `${top}${rest}`;
  const isDirectory = judge.unasked(() => existsSync(path) && stat(path).isDirectory());
  let refusal = check(rest, isDirectory);
  for (const name of isDirectory && !refusal ? judge.unasked(() => readdirSync(path)) : []) {
    refusal ??= askTree(top, check, stat, `${rest}/${name}`);
  }
  return refusal;
}

/**
 * @param {unknown} from
 * @param {unknown} to
 * @param {string} [use] What the copy does to its destination.
 * @param {number} [flags] The flags with which it opens the destination.
 */
function askCopy(from, to, use = "open", flags = writing) {
  return errorFor(ask("open", from, reading) || ask(use, to, { flags }), "copyfile", from, to);
}

/** @param {unknown} fd */
function pathOf(fd) {
  try {
    const path = judge.unasked(() => readlinkSync(`/proc/self/fd/${fd}`));
    return path.startsWith("/") && !path.endsWith(" (deleted)") ? path : undefined;
  } catch {
    return undefined; // only Linux has these links
  }
}

/** @typedef {(...args: any[]) => Refusal} Check */

/** @type {(use: string, syscall: string, switches?: Parameters<typeof ask>[2]) => Check} */
const first = (use, syscall, switches) => (name) => errorFor(ask(use, name, switches), syscall, name);
const nofollow = { nofollow: true };

/** @type {Record<string, Check>} The functions of the binding fs. */
const checks = {
  open: askOpen,
  openFileHandle: askOpen,
  access: first("look", "access"),
  stat: first("look", "stat"),
  statfs: first("look", "statfs"),
  realpath: first("look", "realpath"),
  lstat: first("look", "lstat", nofollow),
  readlink: first("look", "readlink", nofollow),
  readdir: first("open", "scandir", reading),
  unlink: first("remove", "unlink"),
  rmdir: first("remove", "rmdir"),
  chmod: first("alter", "chmod"),
  chown: first("alter", "chown"),
  utimes: first("alter", "utime"),
  lchown: first("alter", "lchown", nofollow),
  lutimes: first("alter", "lutime", nofollow),
  fchmod: (fd) => first("alter", "fchmod")(pathOf(fd)),
  fchown: (fd) => first("alter", "fchown")(pathOf(fd)),
  futimes: (fd) => first("alter", "futime")(pathOf(fd)),
  mkdir: (name, _mode, all) => errorFor(all ? askMakeAll(`${name}`) : ask("makeDir", name), "mkdir", name),
  rename: (from, to) => errorFor(askPair(["remove", "replace"], [from, to]), "rename", from, to),
  link: (from, to) => errorFor(askPair(["share", "create"], [from, to]), "link", from, to),
  symlink: (target, name) => errorFor(ask("create", name), "symlink", target, name),
  copyFile: (from, to, mode) =>
    askCopy(from, to, "open", mode & constants.COPYFILE_EXCL ? writing | constants.O_EXCL : writing),
};

/** @type {Record<string, Check>} Versions of Node that lack one of these do its work with the functions above. */
const newerChecks = {
  existsSync: first("look", "access"),
  readFileUtf8: askOpen,
  writeFileUtf8: (name, _text, flags) => askOpen(name, flags),
  readdirRecursive: (top) =>
    askTree(top, (rest, isDirectory) => (isDirectory || !rest ? checks.readdir(`${top}${rest}`) : undefined), statSync),
  rmSync: (top, _retries, all) => {
    const remove = first("remove", "rm");
    const refusal = all ? askTree(top, (rest) => remove(`${top}${rest}`)) : remove(top);
    return refusal?.code === "ENOENT" ? undefined : refusal;
  },
  cpSyncCheckPaths: (from, to) => {
    const parent = dirname(`${to}`);
    const code = ask("look", from) || (judge.unasked(() => existsSync(parent)) ? "" : askMakeAll(parent));
    return code === "ENOENT" ? undefined : errorFor(code, "cp", from, to);
  },
  cpSyncOverrideFile: (from, to) => askCopy(from, to),
  cpSyncCopyDir: (from, to) =>
    askTree(from, (rest, isDirectory) => {
      const refusal = askCopy(`${from}${rest}`, `${to}${rest}`, isDirectory ? "makeDir" : "open");
      // The directories of the copy have not been made yet.
      return refusal?.code === "ENOENT" || refusal?.code === "EEXIST" ? undefined : refusal;
    }),
};

/**
 * Ends a call of the binding in the form that its arguments ask for.
 * @param {any} files The binding.
 * @param {any[]} args
 * @param {Refusal} error
 * @param {unknown} [result]
 */
function finish(files, args, error, result) {
  if (args.includes(files.kUsePromises)) return error ? Promise.reject(error) : Promise.resolve(result);
  const request = args.find((arg) => arg instanceof files.FSReqCallback);
  if (request) return void setImmediate(() => (error ? request.oncomplete(error) : request.oncomplete(null, result)));
  if (error) throw error;
  return result;
}

/**
 * Does the work of mkdtemp, as the judge must know the name before the directory exists.
 * @param {unknown} prefix
 * @returns {[Refusal, Buffer?]}
 */
function makeTemporary(prefix) {
  const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const suffix = Array.from({ length: 6 }, () => letters[Math.floor(random() * letters.length)]).join("");
  const name = Buffer.concat([Buffer.from(/** @type {string | Uint8Array} */ (prefix)), Buffer.from(suffix)]);
  /** @type {string | undefined} */
  let code = ask("makeDir", name);
  try {
    if (!code) judge.unasked(() => mkdirSync(name, 0o700));
  } catch (error) {
    code = /** @type {NodeJS.ErrnoException} */ (error).code;
  }
  return code === "EEXIST" ? makeTemporary(prefix) : [errorFor(code, "mkdtemp", `${prefix}XXXXXX`), name];
}

function hookBinding() {
  const files = binding("fs");
  const present = Object.entries(newerChecks).filter(([name]) => name in files);
  for (const [name, check] of [...Object.entries(checks), ...present]) {
    replace(files, `fs.${name}`, (real, args) => {
      const refusal = check(...args);
      if (!refusal) return real(...args);
      if (name === "existsSync") return false;
      const mayBeMissing = (name === "stat" || name === "lstat") && args[3] === false; // throwIfNoEntry
      return finish(files, args, mayBeMissing && refusal.code === "ENOENT" ? undefined : refusal);
    });
  }
  replace(files, "fs.mkdtemp", (_real, args) => {
    const [error, name] = makeTemporary(args[0]);
    return finish(files, args, error, args[1] === "buffer" ? name : name?.toString(args[1] ?? undefined));
  });
  /** @type {[object, string][]} */
  const watchers = [
    [files.StatWatcher?.prototype, "StatWatcher.start"],
    [binding("fs_event_wrap").FSEvent?.prototype, "FSEvent.start"],
  ];
  for (const [holder, name] of watchers) {
    replace(holder, name, (real, args) => {
      const code = ask("look", args[0]);
      return code && code !== "ENOENT" ? judge.systemError(code).errno : real(...args);
    });
  }
}

/**
 * Returns the number for the flag of readFile or writeFile, as far as the judge cares.
 * @param {unknown} flag
 */
function flagsOf(flag) {
  if (typeof flag === "number") return flag;
  const has = (/** @type {RegExp} */ letters, /** @type {number} */ bit) => (letters.test(`${flag}`) ? bit : 0);
  const creation = has(/[wa]/, constants.O_CREAT) | has(/x/, constants.O_EXCL) | has(/w/, constants.O_TRUNC);
  return has(/[wa+]/, constants.O_RDWR) | creation;
}

// Since Node 26, a job does the whole of readFile, writeFile or cp in native code. It is made, and then run at once.
function hookJobs() {
  const files = binding("fs");
  // node:fs has taken the constructors before the asker loads, and gives run only the path. So the flag is taken from
  // the public function, which is still on the stack.
  /** @type {unknown} */
  let flag;
  /** @type {[string, number][]} */
  const publicForms = [
    ["fs.readFile", 1],
    ["fs.writeFile", 2],
  ];
  for (const [name, options] of "WriteFileJob" in files || "ReadFileJob" in files ? publicForms : []) {
    replace(fs, name, (real, args) => {
      flag = args[options]?.flag;
      try {
        return real(...args);
      } finally {
        flag = undefined;
      }
    });
  }
  /** @type {Record<string, Check>} Each gets the arguments of the constructor. */
  const jobs = {
    ReadFileJob: (name, flags) => askOpen(name, flagsOf(flags ?? (flag || "r"))),
    WriteFileJob: (name, flags) => askOpen(name, flagsOf(flags ?? (flag || "w"))),
    CpDirJob: newerChecks.cpSyncCopyDir,
  };
  /** @type {WeakMap<object, unknown[]>} */
  const madeWith = new WeakMap();
  for (const [name, check] of Object.entries(jobs).filter(([name]) => name in files)) {
    replace(files[name].prototype, `fs.${name}.run`, (real, args, job) => {
      const given = madeWith.get(job) ?? args;
      if (given.length === 0) throw new Error(`guard level hook does not know how Node ${process.version} uses ${name}`);
      const refusal = check(...given);
      return refusal ? void setImmediate(() => job.ondone(refusal)) : real(...args);
    });
    files[name] = new Proxy(files[name], {
      construct(Job, args) {
        const job = new Job(...args);
        madeWith.set(job, args);
        return job;
      },
    });
  }
}

/**
 * Replaces a public function whose binding cannot be reached.
 * @param {object} holder
 * @param {string} name
 * @param {Check} check
 * @param {(error: Error, args: any[]) => unknown} [fail] Default: throw the error.
 */
function hookPublic(holder, name, check, fail) {
  replace(holder, name, (real, args) => {
    const refusal = check(...args);
    if (refusal && !fail) throw refusal;
    return refusal && fail ? fail(refusal, args) : real(...args);
  });
}

function install() {
  hookBinding();
  hookJobs();
  const list = first("open", "opendir", reading);
  const read = first("open", "open", reading);
  hookPublic(fs, "fs.opendirSync", list);
  hookPublic(fs, "fs.opendir", list, (error, args) => void setImmediate(args.at(-1), error));
  hookPublic(fs.promises, "fs.promises.opendir", list, (error) => Promise.reject(error));
  hookPublic(fs, "fs.openAsBlob", read);
  hookPublic(process, "process.chdir", first("look", "chdir"));
  hookPublic(process, "process.dlopen", (_module, name) => read(name));
  if ("loadEnvFile" in process) hookPublic(process, "process.loadEnvFile", (name) => read(name ?? ".env"));

  // require looks for a file in native code. Only the one that it finds is then opened through the binding.
  replace(Module, "Module._findPath", (real, args) => {
    const [request, directories] = args;
    const found = real(...args);
    if (!found && /^\.{0,2}\//.test(request)) ask("look", resolve(directories?.[0] ?? ".", request));
    return found;
  });
}

module.exports = { absolute, ask, errorFor, install };
