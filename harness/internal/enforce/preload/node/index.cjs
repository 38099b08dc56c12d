// The asker of guard level hook for Node, which loads it through --require in NODE_OPTIONS. scratchkit's package hook
// describes the protocol.
//
// It replaces Node's bindings to libuv where it can. The sync, callback and promise forms of a function, streams, the
// module loaders and named imports all end there.
"use strict";

const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");

const caller = require("./caller.cjs");
const files = require("./files.cjs");
const judge = require("./judge.cjs");
const known = require("./known.cjs");
const programs = require("./programs.cjs");
const sockets = require("./sockets.cjs");
const workers = require("./workers.cjs");

try {
  caller.install(judge.connect());
  for (const part of [files, sockets, programs, workers]) part.install();
  known.check();
  syncBuiltinESMExports();
  fs.existsSync(`${judge.address}/trial`);
} catch (error) {
  const reason = `Node ${process.version} cannot be hooked: ${error instanceof Error ? error.message : error}`;
  try {
    fs.writeSync(2, `${reason}\n`);
    judge.unasked(() => fs.writeFileSync(`${judge.address}/unhooked`, reason));
  } finally {
    process.exit(126);
  }
}
