// @ts-check
import { existsSync } from "node:fs";

const systemChromium = ["/usr/bin/chromium", "/usr/bin/chromium-browser"].find((file) => existsSync(file));

/** @type {import("@playwright/test").PlaywrightTestConfig<import("@scratchkit/playwright").ScratchOptions>} */
export default {
  testDir: "ui",
  fullyParallel: true,
  workers: 2,
  timeout: 180_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  use: { scratchApp: "web", scratchReset: "test", launchOptions: { executablePath: systemChromium } },
};
