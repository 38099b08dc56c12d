import { defineConfig } from "@playwright/test";
import type { ScratchOptions } from "@scratchkit/playwright";
import { launchOptions } from "./browser.js";

export default defineConfig<{}, ScratchOptions>({
  fullyParallel: true,
  // Under `scratch run` the tests share one app, and take turns.
  workers: process.env.SCRATCH_CONTROL ? 1 : 2,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  reporter: "list",
  use: {
    scratchApp: "backup-ui",
    scratchCommand: ["go", "run", "github.com/scratchkit/scratchkit/magefiles/cmd/scratch"],
    launchOptions,
  },
});
