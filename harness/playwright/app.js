const path = require("node:path");
const { ScratchError, TAIL, start } = require("./command.js");
const { readLog, requestClone, stackVariables } = require("./control.js");
const { refuseStaleReads, setVariables, stopWatching } = require("./variables.js");

/** @import {FullConfig} from "@playwright/test" */
/** @import {ScratchApp, ScratchNeed} from "./index" */

/**
 * @typedef {object} Description
 * @property {string} name
 * @property {string} baseURL
 * @property {string} [dsn]
 * @property {string} root
 * @property {Record<string, number> | null} ports
 * @property {string} control
 * @property {string} log
 * @property {Description[]} [needs]
 */

/** The caller's values of the variables that the last boot replaced. @type {import("./variables.js").Variables} */
let replaced = {};

/**
 * An app that `scratch up` holds for this process, one that was already up, or a clone of that.
 * @implements {ScratchApp}
 */
class App {
  name = "";
  baseURL = "";
  dsn = "";
  root = "";
  /** @type {Record<string, number>} */
  ports = {};
  control = "";
  stopped = true;
  /** Set if this process booted it. @type {ReturnType<typeof start> | undefined} */
  #up;
  /** Set if it is a clone. @type {Awaited<ReturnType<typeof requestClone>> | undefined} */
  #clone;
  /** Set once a clone has been told to stop. @type {Promise<void> | undefined} */
  #cloneEnded;
  #lastLog = "";
  /** @type {Description[]} */
  #needs = [];
  #wanted;
  #launcher;

  /**
   * @param {string | undefined} name
   * @param {string | string[]} command
   * @param {FullConfig} config
   */
  constructor(name, command, config) {
    this.#wanted = name;
    this.#launcher = { command, cwd: config.configFile ? path.dirname(config.configFile) : process.cwd() };
  }

  /** Whether other tests may have used it before this process did. */
  get shared() {
    return !this.#up && !this.#clone;
  }

  /**
   * Attaches to the app that is up, unless another one is wanted; else boots it. This process then has the stack's
   * addresses and the app's env, even after `stop`, so that a DATABASE_URL of the developer's reaches no test.
   * @param {{clone?: boolean}} [options] `clone` asks for a clone of the app that is up.
   */
  async start({ clone = false } = {}) {
    stopWatching();
    setVariables(replaced);
    replaced = {};
    // A shell that has evaluated `scratch env` may be in another checkout by now, and its stack holds the developer's data.
    if (process.env.SCRATCH_CONTROL && process.env.SCRATCH_CONTROL !== process.env.SCRATCH_SHELL_CONTROL) {
      const status = start(this.#launcher, ["status"]);
      await status.ended;
      const running = describe(await status.firstLine);
      if (!this.#wanted || this.#wanted === running.name) {
        if (!clone) return this.#become(running); // whoever set SCRATCH_CONTROL has set the other variables too
        this.#clone = await requestClone(running.control);
        this.#cloneEnded = undefined;
        return this.#become(this.#clone.description);
      }
    }
    if (!this.#wanted) {
      throw new ScratchError("no app is named: set scratchApp (app for webServer), or use `scratch run APP`", 2);
    }
    this.#up = start(this.#launcher, ["up", this.#wanted, "--json", "--until-stdin-closes"]);
    try {
      this.#become(describe(await this.#up.firstLine));
      const vars = await stackVariables(this.control);
      refuseStaleReads(vars);
      replaced = setVariables(vars);
    } catch (error) {
      this.#up.closeStdin();
      throw error;
    }
  }

  /** @param {Description} d */
  #become(d) {
    ({ name: this.name, baseURL: this.baseURL, root: this.root, control: this.control } = d);
    this.dsn = d.dsn ?? "";
    this.ports = d.ports ?? {};
    this.#needs = d.needs ?? [];
    this.stopped = false;
  }

  /** @param {string[]} parts */
  path(...parts) {
    return path.join(this.root, ...parts);
  }

  /**
   * @param {string} name
   * @returns {ScratchNeed}
   */
  need(name) {
    const need = this.#needs.find((one) => one.name === name);
    if (!need) {
      const known = this.#needs.map((one) => one.name).join(", ") || "nothing";
      throw new ScratchError(`${this.name} does not need an app ${JSON.stringify(name)}; it needs ${known}`, 2);
    }
    return {
      name,
      baseURL: need.baseURL,
      dsn: need.dsn ?? "",
      root: need.root,
      ports: need.ports ?? {},
      path: (...parts) => path.join(need.root, ...parts),
      restart: () => this.#change("restart", need.control),
      halt: () => this.#change("stop", need.control),
      resume: () => this.#change("start", need.control),
    };
  }

  restart() {
    return this.#change("restart", this.control);
  }

  halt() {
    return this.#change("stop", this.control);
  }

  resume() {
    return this.#change("start", this.control);
  }

  reset() {
    return this.#change("reset", this.control);
  }

  /**
   * @param {string} verb
   * @param {string} control
   */
  async #change(verb, control) {
    if (this.stopped) throw new ScratchError(`${this.name} was stopped, and its root is gone`, 2);
    await this.#ask(verb, control);
  }

  async #stopClone() {
    this.#lastLog = await this.log();
    this.stopped = true;
    try {
      await start(this.#launcher, ["down"], { SCRATCH_CONTROL: this.control }).ended;
    } finally {
      this.#clone?.release();
    }
  }

  async stop() {
    if (this.#clone) return (this.#cloneEnded ??= this.#stopClone());
    if (!this.#up) return;
    this.stopped = true;
    this.#up.closeStdin();
    await this.#up.ended;
  }

  /** Rejects if the app has violated its isolation or died. */
  check() {
    return this.stopped ? this.stop() : this.#ask("status", this.control);
  }

  /**
   * @param {string} verb
   * @param {string} control
   */
  async #ask(verb, control) {
    try {
      // A SCRATCH_REBUILD that the user has exported is not meant for a test's restart.
      await start(this.#launcher, [verb], { SCRATCH_CONTROL: control, SCRATCH_REBUILD: "" }).ended;
    } catch (error) {
      // `scratch up` has the full report, even after its control socket has closed.
      await this.stop();
      if (!this.shared || !(error instanceof ScratchError)) throw error;
      throw new ScratchError(`${error.message}\nAll tests share this app, so an earlier one may be the cause.`, error.exitCode);
    }
  }

  /** The end of the app's log. `scratch up` echoes it, so it is available after the root is removed. */
  async log() {
    if (this.#up) return this.#up.output();
    if (this.stopped) return this.#lastLog;
    return (await readLog(this.control).catch(() => `the log of ${this.name} is gone`)).slice(-TAIL);
  }
}

/**
 * @param {string} line
 * @returns {Description}
 */
function describe(line) {
  try {
    return JSON.parse(line);
  } catch {
    throw new ScratchError(`the scratch command printed ${JSON.stringify(line)}, not a line of JSON`, null);
  }
}

module.exports = { App };
