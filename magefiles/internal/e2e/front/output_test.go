//go:build integration && linux

package front

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestARecordAfterAnUnfinishedLineIsWhole(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	w.Env["SCRATCH_REPORT"] = w.Write("report.jsonl", `{"name":"ear`)
	w.Scratch("run", "web").Expect(0)
	w.Scratch("run", "web").Expect(0)
	lines := strings.Split(w.Read("report.jsonl"), "\n")
	require.Len(t, lines, 4)
	assert.Equal(t, `{"name":"ear`, lines[0])
	assert.True(t, json.Valid([]byte(lines[1])) && json.Valid([]byte(lines[2])), lines)
}

func TestTheStepSummaryListsEveryAnnotation(t *testing.T) {
	t.Parallel()
	w := withNosyTest(world.New(t))
	w.Env["GITHUB_ACTIONS"], w.Env["GITHUB_STEP_SUMMARY"] = "true", w.Write("summary.md", "earlier")
	w.Scratch("test").Expect(3)
	config := "apps:\n"
	for i := range 12 {
		config += fmt.Sprintf("  a%d: {run: a, kind: cron}\n", i)
	}
	w.Write("scratch.yaml", config)
	w.Scratch("doctor").Expect(2)
	summary := w.Read("summary.md")
	assert.Regexp(t, `(?s)^earlier\n### scratchkit: 1 error\n.*config/save_test.go:9.*### scratchkit: 12 errors`,
		summary)
	assert.Equal(t, 12, strings.Count(summary, "want server or worker or job"))
}

func TestTermEndsARunWhoseStderrIsAFullPipe(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		// The suite and the app both write more than a pipe holds.
		w.Write("scratch.yaml", `apps:
  web:
    run: sh -c 'echo ready; seq 200000; exec sleep 3600'
    ready: {log: ready}
    suite: sh -c 'seq 200000 >&2; exec sleep 3600'
`)
		for _, verb := range []string{"run", "up"} {
			w.Run("mkfifo", verb).Expect(0)
			pipe, err := os.OpenFile(w.Path(verb), os.O_RDWR, 0)
			require.NoError(t, err)
			defer pipe.Close()
			p := w.Start("sh", "-c", `exec scratch "$0" web 2>"$0"`, verb)
			world.Eventually(t, func() error {
				fds := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLOUT}}
				if ready, err := unix.Poll(fds, 0); ready > 0 || err != nil {
					return errors.New("the pipe is not full yet")
				}
				return nil
			})
			fillPipe(t, w.Path(verb))
			p.Signal(syscall.SIGTERM)
			p.Wait().Expect(143)
			w.AssertNothingLeft()
		}
	})
}

// fillPipe writes until not even one byte fits.
func fillPipe(t *testing.T, path string) {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(fd)
	for err == nil {
		_, err = unix.Write(fd, []byte("x"))
	}
	require.ErrorIs(t, err, unix.EAGAIN)
}

func TestAClashInTheRegistryStopsOnlyTheAppThatUsesIt(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	w.Write("dev-ports.yaml", "slots: 8\nports_per_slot: 8\n")
	w.Scratch("run", "web").Expect(0)
	w.Scratch("doctor").Expect(0, "no app uses these entries", "both have port 8")
	w.Write("dev-ports.yaml", "backup: 15432\nother: 15432\n")
	w.Scratch("run", "web").Expect(0)
	w.Scratch("run", "backup").Expect(2, "dev-ports.yaml:2: ")
	w.Scratch("doctor").Expect(2, "dev-ports.yaml:2: ")
}
