// Approves requests, and keeps a log of them in the user's home.
import { appendFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export const log = join(homedir(), "approvals.log");

export function approve(name) {
  appendFileSync(log, `${name}\n`);
  return `approved ${name}`;
}

export function handle(request, reply) {
  reply.end(approve(request.url.slice(1)));
}
