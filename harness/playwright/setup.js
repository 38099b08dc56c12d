const { App } = require("./app.js");
const { ScratchError } = require("./command.js");
const { OPTIONS } = require("./web-server.js");

/**
 * The global setup that webServer adds. It returns the teardown.
 * @param {import("@playwright/test").FullConfig} config
 */
module.exports = async function setup(config) {
  /** @type {import("./index").WebServerOptions} */
  const options = JSON.parse(process.env[OPTIONS] ?? "{}");
  refuseOwnBaseURL(config);
  const app = new App(options.app, options.command ?? "scratch", config);
  await app.start(); // workers inherit the variables that this sets

  return async () => {
    await app.check();
    await app.stop();
  };
};

/**
 * A baseURL left over from a `webServer` entry wins over the app's. The tests
 * would then pass against a dev server, and change its real data.
 * @param {import("@playwright/test").FullConfig} config
 */
function refuseOwnBaseURL({ projects }) {
  const up = process.env.SCRATCH_URL;
  const urls = projects.map((project) => project.use.baseURL);
  if (urls.every((url) => url && !(up && url.startsWith(up)))) {
    throw new ScratchError(`use.baseURL sends the tests to ${urls[0]}, not to the app that webServer boots; remove it`, 2);
  }
}
