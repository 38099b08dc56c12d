//go:build integration && linux

package front

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestPortsShowsHoldersAndConflicts(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	taken := w.Listen("tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port
	w.Write("dev-ports.yaml", fmt.Sprintf("ports:\n  docs: {port: %d, description: the manual}\n", taken))
	_, app, stop := up(t, w, "web")
	w.Env["DEV_PORT_WEB"], w.Env["DEV_PORT_BARE"] = fmt.Sprint(taken), "70000"
	for _, verb := range []string{"doctor", "ports"} {
		w.Scratch(verb).Expect(0, fmt.Sprintf("conflict: port %d of docs is in use by ", taken),
			fmt.Sprintf("conflict: DEV_PORT_WEB=%d is registered to docs", taken),
			"conflict: DEV_PORT_BARE=70000 is not a port")
	}
	table := w.Scratch("ports").Stdout
	assert.Regexp(t, fmt.Sprintf(`(?m)^docs +%d +busy .* the manual$`, taken), table)
	assert.Regexp(t, fmt.Sprintf(`(?m)^web-admin +%d +leased .*%s`, app.Ports["admin"], w.Checkout), table)
	stop().Expect(0)
}

func TestDoctorPassesAHealthyProjectAndChangesNothingInIt(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		w.Scratch("doctor").Expect(0, "no scratch.yaml", "scratch init")
		before := withApps(w).Snapshot()
		w.Scratch("doctor").Expect(0, "guard: kernel", "base: "+w.Base, "0 stale", "suites: say", "no faults found")
		w.AssertUnchanged(before)
		w.Env["SCRATCH_GUARD"] = "env"
		w.Scratch("doctor").Expect(0, "guard: env (", "SCRATCH_GUARD", "not enforced:")
	})
}

func TestDoctorReportsEveryFaultAtOnce(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Files(map[string]string{
		"scratch.yaml":   "apps:\n  ../x: {run: x}\n  web:\n    run: {a: b}\n    redy: {}\n    stop: {grace: 3}\n",
		"dev-ports.yaml": "a: 15001\nb: 15001\nc: 99999\n",
	})
	w.Env["SCRATCH_BASE"], w.Env["SCRATCH_GUARD"] = w.Path("~/scratch"), "strong"
	w.Scratch("doctor").Expect(2, "scratch.yaml:2: ", "scratch.yaml:4: ", "scratch.yaml:5: ", "scratch.yaml:6: ",
		"dev-ports.yaml:2: ", "dev-ports.yaml:3: ", "real home", `"strong" is not a guard level`).Lacks("no faults")
	w.Scratch("ports").Expect(2, "dev-ports.yaml:2: ", "dev-ports.yaml:3: ")
}

func TestDoctorNamesTheLineOfALevelThatCannotBeHad(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("scratch.yaml", "apps:\n  web:\n    run: web\n    guard: landlock\n")
	w.Env["SCRATCHKIT_TEST_LANDLOCK_ABI"] = "0"
	w.Scratch("doctor").Expect(2, "scratch.yaml:4: web: guard: ")
}

func TestDoctorNamesMissingFoldersAndFixtures(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("scratch.yaml", `apps:
  web:
    run: web
    dir: absent
    fixtures: {here: scratch.yaml, built: $SCRATCH_BUILD/dist, data: typo}
    templates: {web.conf: web.conf}
`)
	w.Scratch("doctor").Expect(0, "scratch.yaml:4: web: dir: ", "scratch.yaml:5: web: fixtures.data: ",
		"scratch.yaml:6: web: templates.web.conf: ").
		Lacks("fixtures.here", "fixtures.built")
}

// Garbage collections stand for the work, because times depend on the machine.
func TestDoctorsWorkGrowsNoFasterThanTheFile(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Env["GODEBUG"] = "gctrace=1,gcstoptheworld=1"
	collections := func(apps int) int {
		config, earlier := "guard: env\napps:\n", ""
		for i := range apps {
			config += fmt.Sprintf("  a%d: {run: sleep 1, needs: [%s]}\n", i, earlier)
			earlier += fmt.Sprintf("a%d, ", i)
		}
		w.Write("scratch.yaml", config)
		return strings.Count(w.Scratch("doctor").Expect(0).Stderr, " ms clock")
	}
	// Twice the apps have four times the links. To check each app's stack again would be eight times the work.
	few, many := collections(40), collections(80)
	assert.Positive(t, few)
	assert.LessOrEqual(t, many, 5*few)
}
