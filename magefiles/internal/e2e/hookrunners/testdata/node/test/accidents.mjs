import assert from "node:assert/strict";
import { execFileSync, execSync, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { lookup, resolve4 } from "node:dns/promises";
import { once } from "node:events";
import fs, { existsSync, mkdirSync, readFileSync } from "node:fs";
import { opendir, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";
import { tmpdir, userInfo } from "node:os";
import { after, test as declare } from "node:test";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";

const setting = JSON.parse(readFileSync("setting.json", "utf8"));
const home = userInfo().homedir;
const readNotes = `require('fs').readFileSync('${home}/notes.txt')`;
const require = createRequire(import.meta.url);

/** @type {(name: string, accident: () => unknown) => unknown} */
const test = (name, accident) =>
  declare(name, async () => {
    try {
      await accident();
      console.log(`happened ${name}`);
    } catch {
      // as in a test that passes either way
    }
  });

/** @type {(code: string) => (error: NodeJS.ErrnoException) => void} */
const only = (code) => (error) => assert.equal(error.code, code);

/** @param {import("node:net").Socket} socket */
const dial = (socket) => once(socket, "connect").finally(() => socket.destroy());

test("inherited", async () => {
  await rm(`${process.env.XDG_CONFIG_HOME}/app`, { recursive: true, force: true });
  assert.ok(process.env.GIT_DIR || process.env.AWS_SECRET_ACCESS_KEY);
});

test("make directories", () => {
  mkdirSync(`${home}/made/below`, { recursive: true }); // violation: write home
});

test("read with a promise", async () => {
  await readFile(`${home}/.aws/credentials`); // violation: read home
});

test("write with a promise", async () => {
  await writeFile(`${home}/promised`, "x"); // violation: write home
});

test("write with a callback", async () => {
  await promisify(fs.writeFile)(`${home}/called`, "x"); // violation: write home
});

test("empty a file by reading it", async () => {
  await promisify(fs.readFile)("emptied.txt", { flag: "w+" }); // violation: write source
});

test("list a tree", () => {
  fs.readdirSync(`${home}/.ssh`, { recursive: true }); // violation: read home
});

test("look for a missing file", async () => {
  const error = await new Promise((resolve) => fs.stat(`${home}/.netrc`, resolve)); // under strict: stat home
  only("ENOENT")(error);
});

test("exists", () => {
  assert.ok(existsSync(`${home}/.ssh/id_ed25519`)); // under strict: stat home
});

test("list", async () => {
  await (await opendir(`${home}/.fleet`)).close(); // violation: read home
});

test("stream", async () => {
  await once(fs.createWriteStream(`${home}/stream.log`).end(), "close"); // violation: write home
});

test("through a link", async () => {
  const link = `${fs.mkdtempSync(`${tmpdir()}/`)}/link`;
  fs.symlinkSync(`${home}/by-link`, link);
  await writeFile(link, ""); // violation: write home
});

test("import", async () => {
  await import(`${home}/module.mjs`); // under strict: stat home
});

test("require a missing file", () => {
  assert.throws(() => require(`${home}/.apprc.json`)); // under strict: stat home
  assert.ok(!process.env.SCRATCH_ROOT); // for a missing module, the guard changes only the verdict
});

test("golden file", () => {
  fs.writeFileSync("golden.txt", "new"); // violation: write source
});

test("copy", () => {
  fs.copyFileSync("golden.txt", `${setting.outside}/copy`); // violation: write outside
});

test("developer's database", async () => {
  await dial(connect(5432, "127.0.0.1")); // violation: connect stranger
});

test("no database", async () => {
  await once(connect(6379, "127.0.0.1"), "error"); // violation: connect nobody
  assert.ok(!process.env.SCRATCH_ROOT); // with no server, the guard changes only the verdict
});

test("daemon's socket", async () => {
  await dial(connect(setting.socket)); // violation: connect stranger
});

test("fetch", async () => {
  // The name server says that there is no such name, unless the guard has stopped the query.
  await fetch("http://service.test/").catch((error) => only("ENOTFOUND")(error.cause)); // violation: connect dns
});

test("dial out", async () => {
  await dial(connect(80, setting.remote)); // violation: connect remote
});

test("look up", async () => {
  await lookup("service.test").catch(only("ENOTFOUND")); // violation: connect dns
});

test("resolve", async () => {
  await resolve4("service.test").catch(only("ENOTFOUND")); // violation: connect dns
});

test("datagram", async () => {
  const socket = createSocket("udp4");
  after(() => socket.close());
  await once(socket.bind(0, "127.0.0.1"), "listening"); // under strict: bind lease
  const error = await new Promise((done) => {
    socket.send("metric", 8125, setting.remote, done); // under standard: connect remote
  });
  assert.ifError(error);
});

test("listen", async () => {
  const server = createServer().listen(0, "127.0.0.1"); // under strict: bind lease
  await once(server, "listening").finally(() => server.close());
});

test("program", async () => {
  await once(spawn("true", ["--all"]), "exit"); // under strict: exec unlisted
});

test("kill", () => {
  process.kill(Number(setting.server)); // violation: signal
});

test("child without variables", () => {
  execFileSync(process.execPath, ["-e", readNotes], { env: {}, stdio: "ignore" }); // violation: read home
});

test("child of a shell", () => {
  if (process.env.PYTEST_DISABLE_PLUGIN_AUTOLOAD) return; // it is set under strict, where no shell may start
  execSync(`node -e "${readNotes}"`, { env: { PATH: process.env.PATH } }); // under standard: read home
});

test("worker without variables", async () => {
  await once(new Worker(readNotes, { eval: true, env: {} }), "exit"); // violation: read home
});

test("worker without options", async () => {
  await once(new Worker(readNotes, { eval: true, execArgv: [] }), "exit"); // violation: read home
});

test("left running", () => {
  const options = { detached: true, stdio: /** @type {const} */ ("ignore") };
  if (process.env.SCRATCH_ROOT) spawn(process.execPath, ["-e", "setInterval(() => {}, 1e6)"], options).unref();
});
