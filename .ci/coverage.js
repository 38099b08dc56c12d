// Merges Go coverage profiles, and prints the share of statements that ran in each package.
// usage: node coverage.js MODULE PROFILE...
const fs = require("node:fs");
const path = require("node:path");

const [moduleName, ...profiles] = process.argv.slice(2);

/** Blocks of code by their position, "file:start,end". @type {Map<string, {statements: number, ran: boolean}>} */
const blocks = new Map();
for (const profile of profiles) {
  const lines = [...fs.readFileSync(profile, "utf8").matchAll(/^(\S+) (\d+) (\d+)$/gm)];
  if (lines.length === 0) throw new Error(`${profile} holds no coverage`);
  for (const [, position, statements, count] of lines) {
    blocks.set(position, { statements: Number(statements), ran: count !== "0" || !!blocks.get(position)?.ran });
  }
}

/** @type {Map<string, {all: number, ran: number}>} */
const packages = new Map();
const total = { all: 0, ran: 0 };
for (const [position, { statements, ran }] of blocks) {
  const name = path.relative(moduleName, path.dirname(position));
  const sum = packages.get(name) ?? { all: 0, ran: 0 };
  packages.set(name, sum);
  for (const counts of [sum, total]) {
    counts.all += statements;
    if (ran) counts.ran += statements;
  }
}

/** @param {string} name @param {{all: number, ran: number}} counts */
function show(name, { all, ran }) {
  if (all > 0) console.log(`${((100 * ran) / all).toFixed(1).padStart(5)}% of ${String(all).padStart(5)}  ${name}`);
}

console.log("coverage of statements:");
for (const [name, counts] of [...packages].sort(([a], [b]) => a.localeCompare(b))) show(name, counts);
show("total", total);
