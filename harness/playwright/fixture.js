const fs = require("node:fs");
const path = require("node:path");
const base = require("@playwright/test");
const { App } = require("./app.js");
const { ScratchError } = require("./command.js");
const { watchWorkers } = require("./variables.js");

/** @import {Fixtures, PlaywrightTestOptions, WorkerInfo} from "@playwright/test" */
/** @import {ScratchOptions} from "./index" */

/**
 * A retry gets a new worker and a new app. If it passed, Playwright would call a
 * violation flaky and the run green, so this file carries the violation over.
 * @param {Pick<WorkerInfo, "project">} info
 */
const violationFile = (info) => path.join(info.project.outputDir, `.scratch-violation-${process.ppid}`);

/**
 * @param {Pick<WorkerInfo, "project">} info
 * @returns {(error: unknown) => never}
 */
const remember = (info) => (error) => {
  // Only a crash (4) may be retried. Testing for a violation (3) would not do: `go run` turns every code into 1.
  if (error instanceof ScratchError && error.exitCode !== 4) {
    fs.mkdirSync(info.project.outputDir, { recursive: true });
    fs.writeFileSync(violationFile(info), error.message);
  }
  throw error;
};

/** The errors that have failed a test, which the worker's end need not repeat. */
const shown = new Set();

/**
 * Workers that shared the app of `scratch run` would reset it under each other, so each gets a clone.
 * @param {ScratchOptions["scratchReset"]} scratchReset
 * @param {Pick<WorkerInfo, "config">} info
 */
function startOptions(scratchReset, info) {
  if (scratchReset !== undefined && scratchReset !== "test") {
    throw new ScratchError(`scratchReset is ${JSON.stringify(scratchReset)}; use "test", or leave it out`, 2);
  }
  return { clone: scratchReset === "test" && info.config.workers > 1 };
}

/**
 * After a fixture has failed, Playwright still runs the afterEach and afterAll hooks, which would clean up the
 * developer's own database. So a worker whose app does not start ends at once, and Playwright fails its test.
 * @param {InstanceType<typeof App>} app
 * @param {ScratchOptions["scratchReset"]} scratchReset
 * @param {Pick<WorkerInfo, "config" | "project">} info
 */
async function startOrExit(app, scratchReset, info) {
  try {
    await app.start(startOptions(scratchReset, info)).catch(remember(info));
  } catch (error) {
    await app.stop().catch(() => {}); // the same error again
    console.error(error instanceof Error ? error.stack : error);
    process.exit(1);
  }
}

watchWorkers();

/** Whether this worker's app has had a test since it started. */
let used = false;

/** @type {Fixtures<{_scratchCheck: void}, ScratchOptions & {scratch: InstanceType<typeof App>}, PlaywrightTestOptions>} */
const fixtures = {
  scratchApp: [undefined, { scope: "worker", option: true }],
  scratchCommand: ["scratch", { scope: "worker", option: true }],
  scratchReset: [undefined, { scope: "worker", option: true }],

  scratch: [
    async ({ scratchApp, scratchCommand, scratchReset }, use, info) => {
      const app = new App(scratchApp, scratchCommand, info.config);
      await startOrExit(app, scratchReset, info);
      await use(app);
      await app.stop().catch((error) => shown.has(error) || remember(info)(error));
    },
    // A first build can take minutes. The boot and the stop have their limits in scratch.yaml.
    // It is automatic so that a beforeAll hook that does not ask for it has the stack's variables too.
    { scope: "worker", auto: true, timeout: 0 },
  ],

  _scratchCheck: [
    async ({ scratch, scratchReset }, use, info) => {
      if (info.retry > 0 && fs.existsSync(violationFile(info))) {
        info.expectedStatus = "passed";
        throw new ScratchError(`no retry can pass after this:\n${fs.readFileSync(violationFile(info), "utf8")}`, null);
      }
      let failed = true;
      try {
        if (scratch.stopped) await scratch.stop().then(() => startOrExit(scratch, scratchReset, info));
        else if (scratchReset === "test" && (used || scratch.shared)) await scratch.reset();
        used = true;
        await use();
        await scratch.check();
        failed = info.status !== info.expectedStatus;
      } catch (error) {
        info.expectedStatus = "passed"; // fail even if the test called test.fail()
        shown.add(error);
        remember(info)(error);
      } finally {
        if (failed) await info.attach(`${scratch.name}.log`, { body: await scratch.log(), contentType: "text/plain" });
      }
    },
    { auto: true, box: true, timeout: 0 },
  ],

  baseURL: ({ scratch, _scratchCheck }, use) => use(scratch.baseURL),
};

exports.test = base.test.extend(fixtures);
