const path = require("node:path");

/** Carries the options to the global setup, which Playwright loads by path. */
const OPTIONS = "SCRATCHKIT_WEB_SERVER";

/**
 * A global setup, because Playwright ignores how a `webServer` entry's command
 * ends, and the exit code of `scratch up` says whether the isolation held.
 * @type {typeof import("./index").webServer}
 */
function webServer(options, config = {}) {
  if (typeof options !== "object" || options === null) {
    throw new TypeError('webServer takes options and a config: webServer({ app: "web" }, { ... })');
  }
  const setup = path.join(__dirname, "setup.js");
  const theirs = [config.globalSetup ?? []].flat();
  if (theirs.includes(setup)) {
    throw new Error("webServer boots one app; list the others under its `needs` in scratch.yaml");
  }
  process.env[OPTIONS] = JSON.stringify(options);
  const use = /** @type {typeof config.use} */ ({ ...(options.command && { scratchCommand: options.command }), ...config.use });
  return { ...config, use, globalSetup: [setup, ...theirs] };
}

module.exports = { OPTIONS, webServer };
