//go:build integration && linux

package playwright

import (
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const stackConfig = `apps:
  db:
    run: testapp
    dsn: db://127.0.0.1:$PORT
    init: [sh -c 'printf seed > $SCRATCH_ROOT/data']
  web:
    run: testapp
    needs: [db]
    env: {DATABASE: $DB_URL}
    suite:
      run: node_modules/.bin/playwright test
      pass: [PW_DISABLE_TS_ESM]
      allow: {write: [test-results]}
`

const twoResettingWorkers = `timeout: 0, workers: 2, use: { scratchReset: "test" }`

func stackProject(t *testing.T, w *world.World, config, tests string) {
	t.Helper()
	world.Program(t, "testdata/programs/testapp")
	way{from: fixture.from, config: config}.project(t, w, tests)
	w.Write("scratch.yaml", stackConfig)
}

// Each test changes the data, and goes on only when the other worker's test has changed its own too.
const meetingTests = `
import { existsSync, writeFileSync } from "node:fs";
for (const round of [1, 2]) {
  test("round " + round, async ({ scratch, request }, info) => {
    const db = scratch.need("db"), own = "worker " + info.parallelIndex;
    const data = async () => (await request.get(db.baseURL + "/file/data")).text();
    expect(await data()).toBe("seed");
    expect(process.env.DATABASE).toBe(db.baseURL);
    expect(await (await request.get("/root")).text()).toBe(scratch.root);
    writeFileSync(db.path("data"), own);
    const mark = (worker) => info.project.outputDir + "/" + round + "-" + worker;
    writeFileSync(mark(info.parallelIndex), "");
    await expect.poll(() => existsSync(mark(1 - info.parallelIndex)), { timeout: 0 }).toBe(true);
    expect(await data()).toBe(own);
    console.log("used " + db.root);
  });
}`

func TestTwoWorkersOfAnIsolatedSuiteEachResetAStackOfTheirOwn(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		stackProject(t, w, `{ `+twoResettingWorkers+`, projects: [{ name: "a" }, { name: "b" }] }`, meetingTests)
		w.Write("test-results/.keep", "")
		r := w.Scratch("run", "web").Expect(0, "4 passed")
		used := regexp.MustCompile(`used /\S+`).FindAllString(r.Stdout, -1)
		slices.Sort(used)
		assert.Len(t, slices.Compact(used), 2, "%s", r)
		w.AssertNothingLeft()
	})
}

func TestAViolationInAWorkersCloneFailsTheRun(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	// The suite's own exit code is 0, so only the run can have noticed.
	stackProject(t, w, `{ `+twoResettingWorkers+` }`, visit("/write?path="+w.Path("~/leaked")))
	w.Write("scratch.yaml", "apps: {web: {run: testapp}}")
	w.Scratch("run", "web", "--", "sh", "-c", "node_modules/.bin/playwright test; true").
		Expect(3, "1 failed", "web: clone", "web: 1 violation")
	assert.NoFileExists(t, w.Path("~/leaked"))
	w.AssertNothingLeft()
}

func TestATestResetsItsStackAndRestartsAndHaltsANeed(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	stackProject(t, w, fixture.config, `
import { readFileSync, writeFileSync } from "node:fs";
test("resets", async ({ scratch, request }) => {
  const db = scratch.need("db"), pid = async () => (await request.get(db.baseURL + "/pid")).text();
  expect([scratch.dsn, db.dsn]).toEqual(["", "db://127.0.0.1:" + db.ports.default]);
  writeFileSync(db.path("data"), "changed");
  const first = await pid();
  await db.restart();
  expect(await pid()).not.toBe(first);
  await db.halt();
  await expect(pid()).rejects.toThrow();
  expect((await request.get("/pid")).ok()).toBe(true);
  await db.resume();
  expect(await (await request.get(db.baseURL + "/file/data")).text()).toBe("changed");
  await scratch.halt();
  await expect(request.get("/pid")).rejects.toThrow();
  await scratch.resume();
  await scratch.reset();
  expect(readFileSync(db.path("data"), "utf8")).toBe("seed");
  expect(() => scratch.need("cache")).toThrow("it needs db");
});`)
	w.Run(playwright()...).Expect(0, "1 passed")
	w.AssertNothingLeft()
}
