// Gives this process the variables of a stack.
const { ScratchError } = require("./command.js");

/**
 * Sets variables of this process, and returns a function that puts the earlier values back.
 * @param {Record<string, string>} vars
 */
function setVariables(vars) {
  const before = { ...process.env };
  Object.assign(process.env, vars);
  return () => {
    for (const name of Object.keys(vars)) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
  };
}

/** The variables that were read before this worker's app was up. @type {Set<string | symbol>} */
const readEarly = new Set();
const environment = process.env;

/**
 * Playwright loads a test file before it starts the fixtures. A connection pool that is made at the top of that file
 * would so keep the developer's own DATABASE_URL.
 */
function recordEarlyReads() {
  /** A copy of all variables, as for a child process, asks for each one's descriptor first. @type {unknown} */
  let copied;
  process.env = new Proxy(environment, {
    getOwnPropertyDescriptor: (target, name) => Reflect.getOwnPropertyDescriptor(target, (copied = name)),
    get(target, name) {
      if (name !== copied) readEarly.add(name);
      copied = undefined;
      return Reflect.get(target, name);
    },
    set: (target, name, value) => Reflect.set(target, name, value),
  });
}

function stopRecording() {
  process.env = environment;
}

/**
 * Throws if the caller's value was read of a variable that should lead to the stack.
 * @param {Record<string, string>} vars
 * @param {(string | number)[]} addresses The ports and roots of the stack.
 */
function refuseEarlyReads(vars, addresses) {
  const names = Object.entries(vars)
    .filter(([name, value]) => readEarly.has(name) && environment[name] && addresses.some((a) => value.includes(`${a}`)))
    .map(([name]) => name);
  readEarly.clear();
  if (names.length > 0) {
    const advice = "read it inside a test or a hook, or boot the app with webServer or `scratch run`";
    throw new ScratchError(`a test file read your own ${names.join(", ")} before the app was up; ${advice}`, 2);
  }
}

module.exports = { recordEarlyReads, refuseEarlyReads, setVariables, stopRecording };
