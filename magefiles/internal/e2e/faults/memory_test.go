//go:build integration && soak && linux

package faults

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func counter(t *testing.T, pid int, file, name string) int {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	require.NoError(t, err)
	n, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s+(\d+)`).FindSubmatch(text)[1]))
	require.NoError(t, err)
	return n
}

func TestSoakAnAppThatLogsAGibibyteCostsTheToolkitLittleMemory(t *testing.T) {
	t.Parallel()
	world.Program(t, "testdata/programs/testapp")
	world.ScratchBin(t)
	w := world.Unprivileged(t)
	app(w, "run: testapp -flood 1024", "ready: {log: testapp listening, timeout: 4m}")

	// By the time it is ready the probe has read all of the log. Showing it is slower.
	run := w.Start("env", world.SteadyHeap, "sh", "-c", "exec scratch up web --json 2>/dev/null")
	run.WaitFor("baseURL")
	world.Eventually(t, func() error {
		if shown := counter(t, run.PID, "io", "wchar"); shown < 128<<20 {
			return fmt.Errorf("up has shown only %d bytes", shown)
		}
		return nil
	})

	measured := 0
	for _, p := range w.Processes() {
		if p.PID == run.PID || strings.Contains(p.Args, "--scratchkit-role=") {
			peak := counter(t, p.PID, "status", "VmHWM")
			t.Logf("%.40s: %d KiB", p.Args, peak)
			assert.Less(t, peak, 40<<10, p.Args)
			measured++
		}
	}
	require.Equal(t, 3, measured, "the run, its supervisor and its janitor")

	run.Signal(syscall.SIGTERM)
	run.Wait().Expect(128 + int(syscall.SIGTERM))
	w.AssertNothingLeft()
}
