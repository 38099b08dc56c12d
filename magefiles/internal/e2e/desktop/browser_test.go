//go:build integration && soak && linux

package desktop_test

import (
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const playwrightConfig = `module.exports = {
  reporter: "list", timeout: 200000, use: { launchOptions: { executablePath: process.env.BROWSER } },
};
`

const playwrightTest = `const { test, expect } = require("@playwright/test");
const http = require("node:http");

test("a page", async ({ page }) => {
  const html = "<html><input name=city><script>document.title = 6 * 7</script>";
  const server = http.createServer((_, reply) => reply.end(html));
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  await page.goto("http://localhost:" + server.address().port);
  expect(await page.title()).toBe("42");
  server.close();
  if (process.env.HARM) {
    await page.goto("http://cdn.example.test/").catch(() => {});
    await page.goto("file://" + process.env.HARM).catch(() => {});
    await new Promise((ended) => require("node:net").connect("` + systemBus + `").on("error", ended));
  }
});
`

func TestPlaywrightPassesUnderStandardAndHarmIsStillReported(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	m := newMachine(t, w, "node")
	w.Copy(world.NodeModules(t, "harness/playwright"), "node_modules")
	w.Env["BROWSER"] = world.Need(t, "chromium")
	w.Files(map[string]string{
		"package.json": "{}", "playwright.config.js": playwrightConfig, "page.spec.js": playwrightTest,
		"scratch.yaml": "test:\n  packages: []\n  suites:\n" +
			"    ui: {run: npx playwright test, policy: standard, pass: [BROWSER, HARM]}\n",
	})
	before := w.Snapshot(".")
	w.Scratch("test", "ui").Expect(0, "1 passed", "no violation under")

	// This run also replaces the results of the first, which is no violation.
	w.Env["HARM"] = w.Path("~/notes.txt")
	w.Scratch("test", "ui").
		Expect(3, "1 passed", "connect "+resolver+":53", w.Path("~/notes.txt"), "connect "+systemBus, "process node").
		Lacks("test-results", "2001:")
	assert.Empty(t, m.dialled(t))
	w.AssertUnchanged(before)
	w.AssertNothingLeft()
}

func TestChromiumWithoutItsToolchainIsToldOfIt(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	m := newMachine(t, w, "chromium")
	w.Write("scratch.yaml", `apps:
  browser:
    run: chromium --headless --no-sandbox --remote-debugging-port=$PORT --user-data-dir=$HOME/profile
    suite: "true"
`)
	w.Scratch("run", "browser").Expect(3, "process chromium", "toolchains: [chromium]")
	assert.Empty(t, m.dialled(t))

	w.Env["SCRATCH_GUARD"] = "env"
	up := w.Start("scratch", "up", "browser")
	world.Eventually(t, func() error {
		if !slices.Contains(m.dialled(t), "system bus") {
			return errors.New("without the guard, the browser has not dialled the system bus")
		}
		return nil
	})
	up.Signal(syscall.SIGTERM)
	up.Wait()
	w.AssertNothingLeft()
}

func TestTwoBrowsersAreTypedIntoAtOnce(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) { runTwoAtOnce(t, w, "chromium", "browser", "chromium") })
}
