//go:build integration && linux

package playwright

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// backupProject is another repo that has the example's page and suite.
func backupProject(t *testing.T, w *world.World, config string) {
	t.Helper()
	install(t, w)
	needBrowser(t, w)
	w.Copy("testdata/suites/backup-ui/backup.spec.ts", "backup.spec.ts")
	w.Copy("testdata/suites/backup-ui/browser.ts", "browser.ts")
	w.Copy("testdata/vaults/basic", "vault")
	w.Copy("testdata/platform-server/dist", "dist")
	w.Write("scratch.yaml", fmt.Sprintf(`
apps:
  backup:
    platform: {server: %s, product: backup, vault: vault, dist: dist}
    homes: {backups: scratch, models: scratch}
`, world.Program(t, "testdata/platform-server")))
	w.Write("playwright.config.ts", `
import { defineConfig } from "@playwright/test";
import { webServer } from "@scratchkit/playwright";
import { launchOptions } from "./browser";
const common = { fullyParallel: true, timeout: 180_000, expect: { timeout: 60_000 } };
export default defineConfig(`+config+");\n")
}

func TestTwoWorkersDriveChromiumAgainstAnAppEach(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		backupProject(t, w, `{ ...common, workers: 2, use: { scratchApp: "backup", launchOptions } }`)
		report := w.Report()
		w.Run(playwright()...).Expect(0, "using 2 workers", "3 passed")
		require.NoError(t, w.Left(), "the apps stop before Playwright exits")

		runs := report()
		require.Len(t, runs, 2)
		for _, run := range runs {
			assert.Equal(t, "passed", run.Outcome)
			require.NotEmpty(t, run.Paths)
		}
		assert.NotEqual(t, runs[0].Paths[0].Path, runs[1].Paths[0].Path)
	})
}

func TestWebServerGivesPlainTestsAndTheFixtureOneApp(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		backupProject(t, w, `webServer({ app: "backup" }, { ...common, workers: 1, globalSetup: "./own.ts", `+
			`use: { launchOptions } })`)
		w.Write("own.ts", `export default async () => `+
			`console.log("own setup got", (await fetch(process.env.SCRATCH_URL + "/healthz")).status);`)
		w.Write("plain.spec.ts", `
import { expect, test } from "@playwright/test";
test("plain", async ({ page }) => {
  await page.goto("/");
  await expect(page.getByText("welcome.md")).toBeVisible();
});`)
		report := w.Report()
		w.Run(playwright("--grep", "plain|restart")...).Expect(0, "own setup got 200", "2 passed")
		assert.Len(t, report(), 1)
		w.AssertNothingLeft()
	})
}

func TestBackupUIPassesOnAFreshClone(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	needBrowser(t, w)
	w.Clone(".")
	w.Symlink(nodeModules(t), "testdata/suites/backup-ui/node_modules")
	w.Env["npm_config_update_notifier"] = "false"
	report := w.Report()
	w.Run(world.MageBin(t), "scratch:run", "backup-ui").Expect(0, "3 passed")
	assert.Len(t, report(), 1, "the suite uses the app that is up")
	w.AssertNothingLeft()
}

func TestDocumentedSnippetsTypeCheckAndPass(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	install(t, w)
	needBrowser(t, w)
	snippets := world.Snippets(t, "docs/recipes.md", "ts")
	require.Len(t, snippets, 3)
	w.Files(map[string]string{"fixture.ts": snippets[0], "e2e/notes.spec.ts": snippets[1], "server.ts": snippets[2]})
	w.Copy("testdata/suites/backup-ui/browser.ts", "browser.ts")
	tsc := []string{"node_modules/.bin/tsc", "--noEmit", "--strict", "--module", "nodenext", "--types", "node"}
	w.Run(append(tsc, "fixture.ts", "server.ts", "e2e/notes.spec.ts")...).Expect(0)
	w.Write("wrong.ts", `import { test } from "@scratchkit/playwright"; test("", ({ scratch }) => scratch.reboot());`)
	assert.Contains(t, w.Run(append(tsc, "wrong.ts")...).Stdout, "'reboot' does not exist")

	writeApp(w, "")
	for _, config := range []string{"fixture", "server"} {
		w.Write("playwright.config.ts", `
import config from "./`+config+`";
import { launchOptions } from "./browser";
export default { ...config, timeout: 180_000, use: { ...config.use, launchOptions } };`)
		w.Run(playwright()...).Expect(0, "1 passed")
	}
}
