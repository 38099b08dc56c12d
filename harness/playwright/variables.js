// Gives this process the variables of a stack, in place of the caller's.
const { ScratchError } = require("./command.js");

/** @typedef {Record<string, string | undefined>} Variables An undefined value removes the variable. */

/**
 * Sets variables of this process, and returns their earlier values.
 * @param {Variables} vars
 * @returns {Variables}
 */
function setVariables(vars) {
  const before = Object.fromEntries(Object.keys(vars).map((name) => [name, process.env[name]]));
  for (const [name, value] of Object.entries(vars)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  return before;
}

/** No code asks for this variable by its name, so code that reads it is copying the whole environment. */
const COPY = "SCRATCHKIT_BEFORE_BOOT";
const PLAYWRIGHT = /node_modules[\\/](@playwright[\\/]test|playwright|playwright-core)[\\/]/;
const environment = process.env;

/** What code saw of each variable before this worker's app was up. @type {Map<string, {value?: string, by: string}>} */
const seen = new Map();
let watching = false;

/**
 * Playwright loads the config, a test file and their imports before it tells a fixture which app to boot. A connection
 * pool that one of them makes would keep the developer's DATABASE_URL, or its own default. So the rule is that a
 * variable that was read by then must have the same value in the stack.
 */
function watchReads() {
  watching = true;
  environment[COPY] = "1";
  process.env = new Proxy(environment, {
    get: (target, name) => (noteRead(name), Reflect.get(target, name)),
    has: (target, name) => (noteRead(name), Reflect.has(target, name)),
    set: (target, name, value) => Reflect.set(target, name, value),
  });
}

/** @param {string | symbol} name */
function noteRead(name) {
  if (!watching || typeof name !== "string" || seen.has(name)) return;
  const files = callers();
  const by = files.find((file) => !file.startsWith("node:"));
  // Node copies the environment for every child process. That counts as a read of only the variables that are set.
  if (!by || PLAYWRIGHT.test(by) || (name === COPY && by !== files[0])) return;
  seen.set(name, { value: environment[name], by });
}

/** The files on the call stack apart from this one, innermost first. */
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = 20;
  Error.prepareStackTrace = (_, sites) => sites.map((site) => site.getFileName());
  const files = /** @type {(string | null)[]} */ (/** @type {unknown} */ (new Error().stack));
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return files.flatMap((file) => (file && file !== __filename ? [file] : []));
}

/** Called when the package is imported. It makes sure that workers are watched from their start. */
function watchWorkers() {
  if (!environment.TEST_WORKER_INDEX) {
    // Playwright's runner loads the test files too, and then forks the workers with these options.
    process.execArgv.push("--require", require.resolve("./preload.js"));
  } else if (!watching) {
    // In UI mode another process loads them. Whatever is set may have been read before this import.
    const by = 'perhaps a module that was loaded first; to rule that out, import "@scratchkit/playwright" in the config';
    for (const [name, value] of Object.entries(environment)) seen.set(name, { value, by });
    watchReads();
  }
}

function stopWatching() {
  watching = false;
  process.env = environment;
  delete environment[COPY];
}

/**
 * Throws if code holds another value of a variable than the one in vars.
 * @param {Variables} vars
 */
function refuseStaleReads(vars) {
  const copy = seen.get(COPY);
  const stale = Object.entries(vars).flatMap(([name, value]) => {
    const read = seen.get(name) ?? (copy && { value: environment[name], by: `${copy.by}, which copies process.env` });
    // A config reads SCRATCH_CONTROL to learn whether it is inside `scratch run`.
    return read && read.value !== value && name !== "SCRATCH_CONTROL" ? [{ name, by: read.by }] : [];
  });
  seen.clear();
  if (stale.length === 0) return;
  const lines = [...new Set(stale.map(({ by }) => by))].map((by) => {
    const names = stale.filter((read) => read.by === by).map(({ name }) => name);
    return `  ${names.join(", ")}: read by ${by}\n`;
  });
  const advice = "Read them inside a test or a hook, or boot the app first, with webServer or `scratch run`.";
  throw new ScratchError(`the stack changes variables that were read before the app was up\n${lines.join("")}${advice}`, 2);
}

module.exports = { refuseStaleReads, setVariables, stopWatching, watchReads, watchWorkers };
