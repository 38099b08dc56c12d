// Starts the scratch command and turns its failures into errors.
const { spawn } = require("node:child_process");

/** How much of an app's output is kept. */
const TAIL = 256 * 1024;

/** @typedef {{command: string | string[], cwd: string}} Launcher */

class ScratchError extends Error {
  /**
   * @param {string} message
   * @param {number | null} exitCode
   */
  constructor(message, exitCode) {
    super(message);
    this.name = "ScratchError";
    this.exitCode = exitCode;
    // The command's report says where the fault is; these frames would only hide it.
    this.stack = `${this.name}: ${message}`;
  }
}

/**
 * @param {Launcher} launcher
 * @param {string[]} args
 * @param {Record<string, string>} [env]
 */
function start({ command, cwd }, args, env) {
  const [program, ...words] = [command].flat();
  if (!program) throw new ScratchError("the scratch command is empty", null);
  // In its own process group it survives a KILL of Playwright's group, sees stdin close, and cleans up.
  const detached = process.platform !== "win32";
  const child = spawn(program, [...words, ...args], { cwd, env: { ...process.env, ...env }, detached });
  child.stdin.on("error", () => {}); // the exit code reports the failure

  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text) => (stderr = (stderr + text).slice(-TAIL)));

  /** @type {Promise<void>} */
  const ended = new Promise((resolve, reject) => {
    child.on("error", (error) => {
      const advice = "install scratchkit's magefiles/cmd/scratch on PATH, or set scratchCommand (command for webServer)";
      reject(new ScratchError(`cannot start ${program}: ${error.message}; ${advice}`, null));
    });
    child.on("close", (code, signal) => {
      if (code === 0) return resolve();
      const how = signal ? `died of ${signal}` : `exited with ${code}`;
      const report = stderr.trimEnd().split("\n").slice(-200).join("\n");
      reject(new ScratchError(`scratch ${args[0]} ${how}\n${report}`, code));
    });
  });
  ended.catch(() => {}); // awaited later, perhaps much later

  /** @type {Promise<string>} */
  const firstLine = new Promise((resolve, reject) => {
    let stdout = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      stdout += text;
      if (stdout.includes("\n")) resolve(stdout.slice(0, stdout.indexOf("\n")));
    });
    ended.then(() => reject(new ScratchError(`scratch ${args[0]} described no app\n${stderr}`, null)), reject);
  });
  firstLine.catch(() => {}); // not every verb prints one

  return { ended, firstLine, output: () => stderr, closeStdin: () => void child.stdin.end() };
}

module.exports = { ScratchError, TAIL, start };
