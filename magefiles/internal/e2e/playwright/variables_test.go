//go:build integration && linux

package playwright

import (
	"testing"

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

func TestNoTestRunsWithTheDevelopersValueThatItsFileReadTooEarly(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	fixture.project(t, w, `const url = process.env.DATABASE_URL; test("wipe", () => console.log("wiped " + url));`)
	writeApp(w, appWithDatabase)
	w.Env["DATABASE_URL"] = "theirs"
	w.Run(playwright()...).Expect(1, "read your own DATABASE_URL before the app was up").Lacks("wiped theirs")
	w.AssertNothingLeft()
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
