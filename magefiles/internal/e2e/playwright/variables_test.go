//go:build integration && linux

package playwright

import (
	"testing"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const appWithDatabase = "    env: {DATABASE_URL: $WEB_URL/db}\n"

func TestWorkersGetTheAppsEnvInPlaceOfTheDevelopers(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for _, y := range []way{fixture, server} {
		t.Run(y.name, func(t *testing.T) {
			t.Parallel()
			w := world.Unprivileged(t)
			y.project(t, w, `test("url", ({ baseURL }) => expect(process.env.DATABASE_URL).toBe(baseURL + "/db"));`)
			writeApp(w, appWithDatabase)
			w.Env["DATABASE_URL"] = "the developer's"
			w.Run(playwright()...).Expect(0, "1 passed")
			w.AssertNothingLeft()
		})
	}
}

func TestNoTestRunsWithAValueThatWasReadBeforeTheAppWasUp(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	const (
		ours = `const { test } = require("@scratchkit/playwright");`
		wipe = `const wipe = () => console.log("wiped " + url); ` +
			`test.afterAll(wipe); test.afterEach(wipe); test("", wipe);`
	)
	w := world.Unprivileged(t)
	fixture.project(t, w, "")
	writeApp(w, "    env: {DATABASE_URL: $WEB_URL/db, OTHER_URL: $WEB_URL/other, DATABASE_NAME: test}\n")
	w.Env["DATABASE_URL"], w.Env["DATABASE_NAME"] = "theirs", "theirs"
	w.Files(map[string]string{
		"db.js":           `exports.url = process.env.DATABASE_URL;`,
		"name.mjs":        `import { env } from "node:process"; export const url = env.DATABASE_NAME;`,
		"a.spec.mjs":      `import { url } from "./name.mjs"; import { test } from "@scratchkit/playwright";` + wipe,
		"above.spec.js":   `const { url } = require("./db.js");` + ours + wipe,
		"copy.spec.js":    ours + `const url = { ...process.env }.OTHER_URL ?? "theirs";` + wipe,
		"default.spec.js": ours + `const url = process.env.OTHER_URL ?? "theirs";` + wipe,
	})
	w.Run(playwright("--workers=1")...).Expect(1, "4 failed", "read before the app was up",
		"DATABASE_NAME: read by file://"+w.Path("name.mjs"), "DATABASE_URL: read by "+w.Path("db.js"),
		"copy.spec.js, which copies process.env", "OTHER_URL: read by "+w.Path("default.spec.js")).Lacks("wiped theirs")
	w.AssertNothingLeft()

	w.Write("playwright.config.mjs",
		"import { webServer } from '@scratchkit/playwright';\nexport default "+server.config)
	w.Run(playwright("--workers=1")...).Expect(0, "4 passed", "wiped http://").Lacks("wiped theirs")
}

func TestHooksAndStoppedAppsDoNotBringBackTheDevelopersValues(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	fixture.project(t, w, `
const harmless = [process.env.CI, process.env.MODE, process.env.SCRATCH_CONTROL, Object.keys(process.env)];
const check = () => expect(process.env.DATABASE_URL).toMatch(/^http:/);
test.beforeAll(check);
test.afterAll(check);
for (const name of ["first", "second"]) test(name, ({ scratch }) => scratch.stop().then(check));`)
	writeApp(w, "    env: {DATABASE_URL: $WEB_URL/db, MODE: same}\n")
	w.Env["DATABASE_URL"], w.Env["MODE"] = "theirs", "same"
	delete(w.Env, "PW_DISABLE_TS_ESM") // what Playwright's own loader reads does not count
	w.Run(playwright()...).Expect(0, "2 passed")
	w.AssertNothingLeft()
}

func TestNoHookRunsAfterAFailedBoot(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	fixture.project(t, w, `const wipe = () => console.log("wiped " + process.env.DATABASE_URL);
test.afterAll(wipe); test.afterEach(wipe); test("", wipe);`)
	writeApp(w, appWithDatabase)
	w.Write("app.js", `throw new Error("broken app");`)
	w.Env["DATABASE_URL"] = "theirs"
	w.Run(playwright()...).Expect(1, "1 failed", "broken app").Lacks("wiped theirs")
	w.AssertNothingLeft()
}

func TestVariablesThatTheStackUnsetsAreGoneFromWorkersAndShells(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	postgres, _ := services.Lookup("postgres")
	if _, err := postgres.Spec("db").Software.Find(); err != nil {
		world.Skip(t, "%v", err)
	}
	for _, y := range []way{fixture, server} {
		w := world.Unprivileged(t)
		y.project(t, w, `test("unset", () => {
  expect(process.env.PGHOST).toBe("127.0.0.1");
  for (const name of ["PGHOSTADDR", "PGSERVICE", "SCRATCH_DSN"]) expect(process.env[name]).toBeUndefined();
});`)
		writeApp(w, "    needs: [db]\n  db: {use: postgres}\n")
		w.Env["PGHOSTADDR"], w.Env["PGSERVICE"], w.Env["SCRATCH_DSN"] = "theirs", "theirs", "theirs"
		w.Run(playwright()...).Expect(0, "1 passed")
		if y == fixture {
			w.Scratch("run", "web", "--", "scratch", "env").Expect(0, "unset PGHOSTADDR\n", "export PGHOST=").
				Lacks("unset SCRATCH_URL")
		}
		w.AssertNothingLeft()
	}
}

func TestAStrayOnlyFailsAnIsolatedSuiteInCI(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	way{from: server.from, config: `{ forbidOnly: !!process.env.CI }`}.project(t, w, `test.only("one", () => {});`)
	writeApp(w, "    suite: {run: node_modules/.bin/playwright test, isolate: true}\n")
	w.Scratch("run", "web").Expect(0, "1 passed")
	w.Env["CI"] = "true"
	w.Scratch("run", "web").Expect(1, "forbidOnly")
}
