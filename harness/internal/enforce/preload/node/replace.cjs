// Replaces Node's functions with ones that look the same.
"use strict";

/**
 * Gets the real function, already bound to its receiver, and the call's arguments and receiver.
 * @typedef {(real: (...args: any[]) => any, args: any[], self: any) => any} Replacement
 */

/** @type {Map<string, any>} The bindings that the asker has used. */
const bindings = new Map();
/** @type {WeakSet<object>} The functions that it has put in place. */
const replacements = new WeakSet();

/**
 * Returns one of Node's own bindings, which have no published types.
 * @param {string} name
 * @returns {any}
 */
function binding(name) {
  const node = /** @type {any} */ (process);
  const { emitWarning } = process;
  process.emitWarning = () => {}; // --pending-deprecation would warn of the next line
  try {
    if (!bindings.has(name)) bindings.set(name, node.binding(name));
    return bindings.get(name);
  } finally {
    process.emitWarning = emitWarning;
  }
}

/**
 * Sends the calls of a function to a replacement. It fails if there is no such function.
 * @param {any} holder
 * @param {string} fullName The function's name follows the last dot.
 * @param {Replacement} replacement
 */
function replace(holder, fullName, replacement) {
  const name = fullName.slice(fullName.lastIndexOf(".") + 1);
  if (typeof holder?.[name] !== "function") throw new Error(`${fullName} is missing`);
  const { apply } = Reflect;
  holder[name] = new Proxy(holder[name], {
    apply: (real, self, args) => replacement((...given) => apply(real, self, given), args, self),
  });
  replacements.add(holder[name]);
}

module.exports = { binding, bindings, replace, replacements };
