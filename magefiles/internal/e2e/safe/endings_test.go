//go:build integration && linux

package safe

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// The fixture's tests sleep for an hour, beside a server that left their session, so none ends by itself.
func TestEveryEndFailsTheRunAndLeavesNothing(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	const interrupted, terminated, killed = 128 + 2, 128 + 15, 128 + 9
	parent := func(w *world.World, pid int) int {
		list := w.Processes()
		return list[slices.IndexFunc(list, func(p world.Process) bool { return p.PID == pid })].Parent
	}
	world.Each(t, func(t *testing.T, w *world.World) {
		accidents(w)
		for _, c := range []struct {
			name string
			code int // 0 stands for any failure
			end  func(run *world.Proc, test, supervisor int)
		}{
			{"Ctrl-C", interrupted, func(run *world.Proc, _, _ int) { run.SignalGroup(syscall.SIGINT) }},
			{"TERM", terminated, func(run *world.Proc, _, _ int) { run.Signal(syscall.SIGTERM) }},
			{"KILL of the run", killed, func(run *world.Proc, _, _ int) { run.Signal(syscall.SIGKILL) }},
			{"KILL of the test", 1, func(_ *world.Proc, test, _ int) { w.Kill(test, syscall.SIGKILL) }},
			{
				"KILL of the supervisor", 0,
				func(_ *world.Proc, _, supervisor int) { w.Kill(supervisor, syscall.SIGKILL) },
			},
			{
				"KILL of its parent", 0,
				func(_ *world.Proc, _, supervisor int) { w.Kill(parent(w, supervisor), syscall.SIGKILL) },
			},
		} {
			t.Run(c.name, func(t *testing.T) {
				w := w.For(t)
				p := start(w, nil, only("TestHangs")...)
				test, supervisor := announced(t, p, "hanging") // so the output is streamed
				c.end(p, test, supervisor)
				r := p.Wait().Lacks("ok  \t", "passed in")
				assert.NotZero(t, r.Code, "%s", r)
				if c.code != 0 {
					r.Expect(c.code)
				}
				w.AssertNothingLeft()
			})
		}

		guarded(t, w, append([]string{"-timeout=1s"}, only("TestHangs")...)...).
			Expect(1, "panic: test timed out after 1s", "TestHangs")
		w.AssertNothingLeft()
		guarded(t, w, only("TestPanics")...).Expect(1, "panic: on purpose")
		w.AssertNothingLeft()
		guarded(t, w, only("TestViolatesAndDies")...).Expect(3, "last-act")
		w.AssertNothingLeft()
	})
}

func TestAViolationBeforeAnInterruptIsStillReported(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	accidents(w, "EARLY=1")
	p := start(w, nil, only("TestHangs")...)
	announced(t, p, "hanging")
	p.SignalGroup(syscall.SIGINT)
	r := finish(t, w, p)
	assert.NotZero(t, r.Code)
	assert.Contains(t, r.whats(), "write "+w.Path("~/ways/init"), "%s", r)
}

func TestAServerLeftRunningIsEndedAndReported(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		accidents(w)
		for _, level := range []string{world.Level, "env"} {
			r := guardedWith(t, w, []string{"SCRATCH_GUARD=" + level}, only("TestLeavesServer")...)
			assert.Regexp(t, `left .*running|left running`, r.Output())
			assert.Contains(t, r.Output(), "accidents.test")
			w.AssertNothingLeft()
		}

		// With no package named, go test hands over its own output and does not wait for it.
		plain(t, w, "-run=TestLeavesServer").Expect(0)
		left := w.Processes()
		require.Len(t, left, 1)
		assert.True(t, strings.HasSuffix(left[0].Args, "TestHelperServes$"), left[0].Args)
	})
}

func TestOneProcessorIsEnough(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		accidents(w, "GOMAXPROCS=1")
		w.Mkdir("~/ways")
		// The toolkit's processes do not inherit GOMAXPROCS, so they are pinned to one CPU.
		var cpus unix.CPUSet
		require.NoError(t, unix.SchedGetaffinity(0, &cpus))
		cpu := 0
		for !cpus.IsSet(cpu) {
			cpu++
		}
		pinned := []string{world.Need(t, "taskset"), "-c", strconv.Itoa(cpu), world.ScratchBin(t), "test", "--"}
		r := w.Run(append(pinned, only("TestWays", "TestOwnServer")...)...)
		r.Expect(3, "outcome own-server: done", "ways/re-run")
		w.AssertNothingLeft()
	})
}
