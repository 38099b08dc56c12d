// Only this file has a lease.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import test from "node:test";

import { handle } from "../desk.js";

test("a request is approved over HTTP", async (t) => {
  const server = createServer(handle).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const reply = await fetch(`http://127.0.0.1:${server.address().port}/leave`);
  assert.equal(await reply.text(), "approved leave");
});
