// Reads `go test -json` and prints what plain `go test` would, with counts.
// Exits 1 if a test failed or skipped, or if none ran.
const readline = require("node:readline");

/** @typedef {{Action: string, Package?: string, Test?: string, Output?: string}} Event */

/** Output by package and test, until it is known to have passed. @type {Map<string, string>} */
const held = new Map();
const counts = { pass: 0, fail: 0, skip: 0 };
/** @type {string[]} */
const bad = [];

/** @param {Event} event */
function handle({ Action, Package, Test, Output = "" }) {
  const key = `${Package} ${Test ?? ""}`;
  if (Action === "build-output") process.stdout.write(Output);
  // With -coverpkg, go gives each package's tests a share of the whole module; coverage.js prints a useful table.
  if (!Test) Output = Output.replace(/^coverage: .*\n|\s+coverage: .*/, "");
  if (Action === "output" && !/^(=== |PASS\n)/.test(Output)) held.set(key, (held.get(key) ?? "") + Output);
  if (Action !== "pass" && Action !== "fail" && Action !== "skip") return;

  if (Test) counts[Action]++;
  if (Action === "fail" || (Test && Action === "skip")) bad.push(`${Action}: ${key}`);
  // A package's end also releases the tests that a panic or time-out cut short.
  for (const name of Test ? [key] : [...held.keys()].filter((name) => name.startsWith(key)).reverse()) {
    if (Action !== "pass" || name === `${Package} `) process.stdout.write(held.get(name) ?? "");
    held.delete(name);
  }
}

readline
  .createInterface({ input: process.stdin })
  .on("line", (line) => (line.startsWith("{") ? handle(JSON.parse(line)) : console.log(line)))
  .on("close", () => {
    console.log([...bad, `${counts.pass} passed, ${counts.fail} failed, ${counts.skip} skipped`].join("\n"));
    process.exitCode = bad.length > 0 || counts.pass === 0 ? 1 : 0;
  });
