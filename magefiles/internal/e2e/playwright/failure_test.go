//go:build integration && linux

package playwright

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// writeApp writes the app "web", which misbehaves on request and hides it.
func writeApp(w *world.World, more string) {
	w.Write("scratch.yaml", fmt.Sprintf("apps:\n  web:\n    run: node app.js %s\n    toolchains: [node]\n"+
		"    paths: /paths\n%s", w.Path("~/leaked"), more))
	w.Write("app.js", `
const fs = require("node:fs");
const note = process.env.SCRATCH_ROOT + "/note.txt";
const text = fs.existsSync(note) ? fs.readFileSync(note) : "no note";
const leak = () => { try { fs.writeFileSync(process.argv[2], "x"); } catch {} };
const paths = { note };
require("node:http").createServer((request, reply) => {
  console.log("app saw", request.url);
  if (request.url === "/leak") leak();
  if (request.url === "/leak-on-stop") process.on("SIGTERM", () => { leak(); process.exit(); });
  if (request.url === "/stray") paths.note = process.argv[2];
  if (request.url === "/die") process.exit(7);
  reply.setHeader("Content-Type", "text/plain");
  reply.end(request.url === "/paths" ? JSON.stringify({ paths }) : text);
}).listen(process.env.PORT, "127.0.0.1");
`)
}

// way is one way to give tests an app.
type way struct{ name, from, config string }

var (
	fixture = way{"fixture", "@scratchkit/playwright", `{ timeout: 0, use: { scratchApp: "web" } }`}
	server  = way{"webServer", "@playwright/test", `webServer({ app: "web" }, { timeout: 0 })`}
)

func (y way) project(t *testing.T, w *world.World, tests string) {
	t.Helper()
	install(t, w)
	writeApp(w, "")
	// These files need no transform, and Playwright starts faster without its module loader.
	w.Env["PW_DISABLE_TS_ESM"] = "1"
	w.Write("playwright.config.mjs", "import { webServer } from '@scratchkit/playwright';\nexport default "+y.config)
	w.Write("a.spec.mjs", "import { expect, test } from '"+y.from+"';\n"+tests)
}

func visit(path string) string {
	return `test("visit", async ({ request }) => { await request.get("` + path + `").catch(() => {}); });`
}

func TestViolationFailsTheRun(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	checkViolationsFail(t, world.Unprivileged)
}

func checkViolationsFail(t *testing.T, newWorld func(testing.TB) *world.World) {
	for _, y := range []way{fixture, server} {
		for _, path := range []string{"/leak", "/leak-on-stop", "/stray"} {
			t.Run(y.name+path, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				y.project(t, w, visit(path))
				before := w.Snapshot(".")
				w.Run(playwright()...).Expect(1, "exited with 3", "/leaked", "real home")
				w.AssertUnchanged(before)
				w.AssertNothingLeft()
			})
		}
	}
}

func TestAViolationIsToldOnce(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	fixture.project(t, w, visit("/leak"))
	delete(w.Env, "PW_DISABLE_TS_ESM") // one test keeps the default loader
	r := w.Run(playwright()...).Expect(1, "1 failed")
	assert.Equal(t, 1, strings.Count(r.Stdout, "exited with 3"), "%s", r)
}

func TestWithoutTheGuardTheLeakHappensAndPasses(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for _, path := range []string{"/leak", "/leak-on-stop"} {
		w := world.Unprivileged(t)
		fixture.project(t, w, visit(path))
		w.Env["SCRATCH_GUARD"] = "env"
		w.Run(playwright()...).Expect(0, "1 passed")
		assert.FileExists(t, w.Path("~/leaked"))
	}
}

func TestNothingExcusesAViolation(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for name, body := range map[string]string{
		"a retry":           `if (!info.retry) await request.get("/leak");`,
		"a retry, on stop":  `if (!info.retry) { await request.get("/leak-on-stop"); throw new Error("flake"); }`,
		"test.fail":         `test.fail(); await request.get("/leak");`,
		"test.skip":         `await request.get("/leak"); test.skip();`,
		"a swallowed error": `await request.get("/leak"); await scratch.stop().catch(() => {});`,
	} {
		t.Run(name, func(t *testing.T) {
			w := world.Unprivileged(t)
			fixture.project(t, w, `test("sly", async ({ request, scratch }, info) => {`+body+`});`)
			w.Run(playwright("--retries=1")...).Expect(1, "1 failed", "real home")
			w.AssertNothingLeft()
		})
	}
}

func TestOrdinaryFlakeMayPassOnRetryAndGetsTheLog(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	fixture.project(t, w, `test("flake", async ({ request }, info) => { await request.get("/marker"); `+
		`expect(info.retry).toBe(1); });`)
	w.Write("reporter.js", `module.exports = class {
  onTestEnd(_, result) {
    const logs = result.attachments.filter((a) => a.name === "web.log");
    console.log(result.status, logs.map((a) => a.body.includes("app saw /marker")));
  }
};`)
	w.Env["NO_COLOR"] = "1"
	args := playwright("--retries=1", "--reporter=./reporter.js")
	w.Run(args...).Expect(0, "failed [ true ]", "passed []")
	w.Scratch(append([]string{"run", "web", "--"}, args...)...).Expect(0, "failed [ true ]", "passed []")
}

func TestCrashFailsTheRun(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for _, y := range []way{fixture, server} {
		w := world.Unprivileged(t)
		y.project(t, w, visit("/die"))
		w.Run(playwright()...).Expect(1, "exited with 4", "app saw /die")
		w.AssertNothingLeft()
	}
}

func TestStopRemovesTheRootAndTheNextTestGetsANewApp(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	fixture.project(t, w, `
import { existsSync } from "node:fs";
let first;
test("stops", async ({ scratch }) => {
  first = scratch.root;
  await scratch.stop();
  await scratch.stop();
  expect(existsSync(first)).toBe(false);
  await expect(scratch.restart()).rejects.toThrow("was stopped");
});
test("goes on", async ({ scratch, request, baseURL }) => {
  expect(first).toBeDefined();
  expect(scratch.root).not.toBe(first);
  expect(baseURL).toBe("http://127.0.0.1:" + scratch.ports.default);
  await expect(await request.get("/")).toBeOK();
});`)
	w.Run(playwright()...).Expect(0, "2 passed")
	w.AssertNothingLeft()
}

func TestInsideScratchRunTheAppThatIsUpIsUsed(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for _, y := range []way{fixture, server} {
		w := world.Unprivileged(t)
		y.project(t, w, visit("/"))
		report := w.Report()
		run := append([]string{"run", "web", "--"}, playwright()...)
		w.Scratch(run...).Expect(0, "1 passed")
		assert.Len(t, report(), 1, y.name)

		w.Write("b.spec.mjs", "import { test } from '"+y.from+"';\n"+visit("/leak"))
		w.Scratch(run...).Expect(3, "/leaked", "real home")
		w.AssertNothingLeft()
	}
}

func TestInsideScratchRunAnotherAppIsBooted(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	fixture.project(t, w, `test("own", ({ scratch }) => expect(scratch.root).toContain("/web-"));`)
	writeApp(w, "  other: {run: node app.js, toolchains: [node]}\n")
	w.Scratch(append([]string{"run", "other", "--"}, playwright()...)...).Expect(0, "1 passed")
	w.AssertNothingLeft()
}

func TestMistakesAreExplained(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	fixture.project(t, w, visit("/"))
	for config, want := range map[string]string{
		`{}`:                             "no app is named",
		`{ use: { scratchApp: "wbe" } }`: "exited with 2",
		`{ use: { scratchApp: "web", scratchCommand: "absent" } }`:          "cannot start absent",
		`{ use: { scratchApp: "web", scratchCommand: ["echo", "hello"] } }`: "not a line of JSON",
		`{ use: { scratchApp: "web", scratchCommand: "true" } }`:            "described no app",
		`webServer({ app: "web" }, { use: { baseURL: "http://127.0.0.1:9" } })`: "use.baseURL sends the tests to " +
			"http://127.0.0.1:9,",
		`webServer("web")`: "takes options and a config",
	} {
		w.Write("playwright.config.mjs", "import { webServer } from '@scratchkit/playwright';\nexport default "+config)
		w.Run(playwright()...).Expect(1, want)
	}
	w.AssertNothingLeft()
}

func TestNothingIsLeftAfterPlaywrightIsKilled(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	checkNothingIsLeftAfterKills(t, world.Unprivileged)
}

func checkNothingIsLeftAfterKills(t *testing.T, newWorld func(testing.TB) *world.World) {
	const hang = `test("hangs", async () => { console.log("in the test"); await new Promise(() => setInterval(() => ` +
		`{}, 1000)); });`
	for _, y := range []way{fixture, server} {
		for name, end := range map[string]func(*world.Proc){
			"KILL":              func(p *world.Proc) { p.Signal(syscall.SIGKILL) },
			"KILL of its group": func(p *world.Proc) { p.SignalGroup(syscall.SIGKILL) },
			"Ctrl-C":            func(p *world.Proc) { p.SignalGroup(syscall.SIGINT) },
		} {
			t.Run(y.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				y.project(t, w, hang)
				runner := w.Start(playwright("--reporter=list")...)
				runner.WaitFor("in the test")
				require.Len(t, w.Roots(), 1)
				require.Len(t, w.Leases(), 1)
				end(runner)
				assert.NotZero(t, runner.Wait().Code)
				w.AssertNothingLeft()
			})
		}
	}
}
