//go:build integration && linux

package desktop_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestTwoEditorsAreTypedIntoAtOnce(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) { runTwoAtOnce(t, w, "editor", "editor", "mousepad") })
}

// runTwoAtOnce runs an example twice. Neither suite begins until both apps are up.
func runTwoAtOnce(t *testing.T, w *world.World, example, app, program string) {
	m := newMachine(t, w, "Xvfb", "dbus-daemon", "xdotool", program)
	w.Copy("testdata/examples/"+example, ".")
	config := w.Read("scratch.yaml")
	assert.Less(t, strings.Count(config, "\n"), 10)
	assert.NotRegexp(t, "allow|ignore", config)

	w.Write("suite.sh", `touch "up/$DISPLAY"; until [ "$(ls up | wc -l)" = 2 ]; do sleep 0.05; done
`+w.Read("suite.sh"))
	w.Mkdir("up")
	before := w.Snapshot("up")
	runs := []*world.Proc{w.Start("scratch", "run", app), w.Start("scratch", "run", app)}
	world.Eventually(t, func() error {
		for _, run := range runs {
			if run.Exited() {
				run.Wait().Expect(0)
				return nil
			}
		}
		return fmt.Errorf("neither has ended; the first says\n%s", runs[0].SoFar())
	})
	for _, run := range runs {
		assertNoDisplayFiles(t, run.Wait().Expect(0, "isolation proven by the kernel guard").Lacks("not guarded"))
	}
	assert.Empty(t, m.dialled(t))
	w.AssertUnchanged(before)
	w.AssertNothingLeft()
}

var displayStep = regexp.MustCompile(`(?m): display .* :(\d+)$`)

// assertNoDisplayFiles looks for what an X server leaves outside its root by default.
func assertNoDisplayFiles(t *testing.T, run world.Result) {
	t.Helper()
	number := displayStep.FindStringSubmatch(run.Output())
	require.NotNil(t, number, run.Output())
	for _, format := range []string{
		"/tmp/.X%s-lock", "/tmp/.X11-unix/X%s", "/tmp/server-%s.xkm", "/var/lib/xkb/server-%s.xkm",
	} {
		assert.NoFileExists(t, fmt.Sprintf(format, number[1]))
	}
}
