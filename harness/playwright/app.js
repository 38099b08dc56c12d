const fs = require("node:fs/promises");
const path = require("node:path");
const { ScratchError, TAIL, start } = require("./command.js");

/** @import {FullConfig} from "@playwright/test" */
/** @import {ScratchApp} from "./index" */
/** @typedef {{name: string, baseURL: string, root: string, ports: Record<string, number>, control: string, log: string}} Description */

/**
 * An app that `scratch up` holds for this process, or one that was already up.
 * @implements {ScratchApp}
 */
class App {
  name = "";
  baseURL = "";
  root = "";
  /** @type {Record<string, number>} */
  ports = {};
  control = "";
  stopped = true;
  /** Set if this process booted it. @type {ReturnType<typeof start> | undefined} */
  #up;
  #log = "";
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

  /** Attaches to the app that is up, unless another one is wanted; else boots it. */
  async start() {
    if (process.env.SCRATCH_CONTROL) {
      const status = start(this.#launcher, ["status"]);
      await status.ended;
      const running = describe(await status.firstLine);
      if (!this.#wanted || this.#wanted === running.name) return this.#become(running);
    }
    if (!this.#wanted) {
      throw new ScratchError("no app is named: set scratchApp (app for webServer), or use `scratch run APP`", 2);
    }
    this.#up = start(this.#launcher, ["up", this.#wanted, "--json", "--until-stdin-closes"]);
    try {
      this.#become(describe(await this.#up.firstLine));
    } catch (error) {
      this.#up.closeStdin();
      throw error;
    }
  }

  /** @param {Description} d */
  #become(d) {
    ({ name: this.name, baseURL: this.baseURL, root: this.root, ports: this.ports, control: this.control, log: this.#log } = d);
    this.stopped = false;
  }

  /** @param {string[]} parts */
  path(...parts) {
    return path.join(this.root, ...parts);
  }

  async restart() {
    if (this.stopped) throw new ScratchError(`${this.name} was stopped, and its root is gone`, 2);
    await this.#ask("restart");
  }

  async stop() {
    if (!this.#up) return;
    this.stopped = true;
    this.#up.closeStdin();
    await this.#up.ended;
  }

  /** Rejects if the app has violated its isolation or died. */
  check() {
    return this.stopped ? this.stop() : this.#ask("status");
  }

  /** @param {string} verb */
  async #ask(verb) {
    try {
      await start(this.#launcher, [verb], { SCRATCH_CONTROL: this.control }).ended;
    } catch (error) {
      // `scratch up` has the full report, even after its control socket has closed.
      await this.stop();
      if (this.#up || !(error instanceof ScratchError)) throw error;
      throw new ScratchError(`${error.message}\nAll tests share this app, so an earlier one may be the cause.`, error.exitCode);
    }
  }

  /** The end of the app's log. `scratch up` echoes it, so it is available after the root is removed. */
  async log() {
    if (this.#up) return this.#up.output();
    const file = await fs.open(this.#log).catch(() => undefined);
    if (!file) return `${this.#log} is gone`;
    try {
      const position = Math.max(0, (await file.stat()).size - TAIL);
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(TAIL), position });
      return buffer.toString("utf8", 0, bytesRead);
    } finally {
      await file.close();
    }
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
