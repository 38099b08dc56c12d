import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { approve, log } from "../desk.js";

// Under the guard, the home is a scratch folder.
test("an approval is logged", () => {
  approve("travel");
  assert.match(readFileSync(log, "utf8"), /^travel$/m);
});
