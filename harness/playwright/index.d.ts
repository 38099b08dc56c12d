import type {
  PlaywrightTestArgs,
  PlaywrightTestConfig,
  PlaywrightTestOptions,
  PlaywrightWorkerArgs,
  PlaywrightWorkerOptions,
  TestType,
} from "@playwright/test";

export { expect } from "@playwright/test";

/** An app of a stack. It is ready, in a scratch root. */
export interface ScratchNeed {
  /** Its name in scratch.yaml. */
  readonly name: string;
  /** Empty for a worker, a job and a group. */
  readonly baseURL: string;
  /** What a client connects to, such as `postgres://…`. Empty unless the app has a `dsn`. */
  readonly dsn: string;
  readonly root: string;
  /** Its ports by name; the main one is `default`. */
  readonly ports: Readonly<Record<string, number>>;
  /** A path in the root. */
  path(...parts: string[]): string;
  /** Restarts it with the same root and ports, and waits until it is ready. */
  restart(): Promise<void>;
  /**
   * Takes it down and keeps its data and ports, as `scratch stop` does, to test an outage.
   * It stays down until `resume`, `restart` or `reset`, even in the next test.
   */
  halt(): Promise<void>;
  /** Brings it back with its data, as `scratch start` does, and waits until it is ready. */
  resume(): Promise<void>;
}

/** The app under test. */
export interface ScratchApp extends ScratchNeed {
  /** An app that it needs, directly or not. Throws if there is none of that name. */
  need(name: string): ScratchNeed;
  /** Puts every app of the stack back as it was when first ready, on the same ports. */
  reset(): Promise<void>;
  /**
   * Stops it and removes its root; the next test gets a new one. Rejects if it
   * violated its isolation or died. An app that was already up stays up.
   */
  stop(): Promise<void>;
}

/** What `use` takes in playwright.config, and `test.use` in a file. */
export interface ScratchOptions {
  /** The app in scratch.yaml. Inside `scratch run` it may be left out. */
  scratchApp: string | undefined;
  /** The scratch command, by name or path, or with leading words: `["go", "tool", "scratch"]`. Default: `"scratch"`. */
  scratchCommand: string | string[];
  /** `"test"` starts every test from the stack as it was when first ready. Each worker then has a stack of its own. */
  scratchReset: "test" | undefined;
}

/** Playwright's `test`, with one app for each worker and `baseURL` set to it. */
export const test: TestType<
  PlaywrightTestArgs & PlaywrightTestOptions,
  PlaywrightWorkerArgs & PlaywrightWorkerOptions & ScratchOptions & { scratch: ScratchApp }
>;

export interface WebServerOptions {
  /** The app in scratch.yaml. Inside `scratch run` it may be left out. */
  app?: string;
  /** As `scratchCommand`. */
  command?: string | string[];
}

/**
 * Returns the config with one app for the whole run, in place of a `webServer` entry:
 * `export default defineConfig(webServer({ app: "web" }, { testDir: "e2e" }))`.
 */
export function webServer<T = {}, W = {}>(
  options: WebServerOptions,
  config?: PlaywrightTestConfig<T, W>,
): PlaywrightTestConfig<T, W>;
