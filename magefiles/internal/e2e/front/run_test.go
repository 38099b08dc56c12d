//go:build integration && linux

package front

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestBothFrontDoorsGiveTheSameExitCodes(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		withApps(w)
		for _, c := range []struct {
			app  string
			code int
			text string
		}{
			{"web", 0, "web: passed in"},
			{"failing", 1, "exit code 1"},
			{"wbe", 2, `did you mean "web"?`},
			{"unfit", 2, "scratch.yaml:16: unfit: fixtures.data"},
			{"nosy", 3, "read " + w.Path("~/notes.txt") + "  (real home)"},
			{"crashing", 4, "| last words"},
		} {
			w.Scratch("run", c.app).Expect(c.code, c.text)
			w.Run(world.MageBin(t), "scratch:run", c.app).Expect(c.code, c.text)
		}
		w.Run(world.MageBin(t), "scratch:run", "a\x1b[2J\n::error::b").Expect(2).Lacks("\x1b", "\n::")
		w.Scratch("rnu", "web").Expect(2, `did you mean "run"?`)
		w.Scratch("restart").Expect(2, "inside a suite")
		w.AssertNothingLeft()
	})
}

func TestStdoutBelongsToTheSuite(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	r := w.Do(world.Cmd{Args: []string{"scratch", "run", "web", "--", "$PORT", ""}, Env: []string{"SUITE_ARGS=first"}}).
		Expect(0)
	assert.Equal(t, "web[-]web[first]web[$PORT]web[]", r.Stdout)
	for _, step := range []string{"root", "boot", "suite", "stop"} {
		assert.Regexp(t, `(?m)^web: `+step+` +[0-9.]+m?s`, r.Stderr)
	}
	assert.Contains(t, r.Stderr, "web: guard: kernel\n")
	assert.Equal(t, "typed", w.Do(world.Cmd{
		Args: []string{"scratch", "run", "bare", "--", "cat"}, Stdin: strings.NewReader("typed"),
	}).Expect(0).Stdout)
	w.Scratch("run", "bare").Expect(2, "suite")
	w.Do(world.Cmd{Args: []string{"scratch", "run", "web"}, Env: []string{"SUITE_ARGS='open"}}).
		Expect(2, "SUITE_ARGS: a ' quote is never closed")
}

func TestALowLevelSaysThatNothingWasProven(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	w.Env["SCRATCH_GUARD"] = "env"
	w.Scratch("run", "nosy").Expect(0, "guard: env (", "not enforced:", "isolation was not proven")
}

func TestASlowStepSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("scratch.yaml", "apps: {slow: {run: sleep 3600, ready: {http: /healthz}}}")
	assert.Contains(t, w.Start("scratch", "up", "slow").WaitFor("waiting for"), "/healthz")
}

func TestASignalGivesItsCodeAfterTheCleanUp(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	for _, door := range [][]string{{"scratch", "run", "waiting"}, {world.MageBin(t), "scratch:run", "waiting"}} {
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			p := w.Start(door...)
			p.WaitFor("suite began")
			p.Signal(sig)
			p.Wait().Expect(128+int(sig), "ended by signal")
			assert.Empty(t, w.Roots(), "the run itself cleans up, before it exits")
		}
	}
	w.AssertNothingLeft()
}

func TestClosedOutputsChangeNoExitCode(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	world.ScratchBin(t)
	// The pipe's only reader is closed before the command starts.
	closed := `rm -f pipe; mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; "$@" >&4 2>&4`
	w.Run("sh", "-c", closed, "sh", "/bin/echo", "unprotected").Expect(128 + int(syscall.SIGPIPE))
	w.Run("sh", "-c", closed, "sh", "scratch", "run", "bare", "--", "true").Expect(0)
	w.Run("sh", "-c", closed, "sh", "scratch", "run", "nosy").Expect(3)
	w.Run("sh", "-c", closed, "sh", "scratch", "list").Expect(0)
	w.Run("sh", "-c", "scratch run bare -- true <&- >&- 2>&-").Expect(0)
	w.AssertNothingLeft()
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	t.Parallel()
	world.Need(t, "script")
	w := withApps(world.New(t))
	w.Scratch("run", "web").Expect(0).Lacks("\x1b")
	onTerminal := func(env ...string) world.Result {
		return w.Do(world.Cmd{
			Args: []string{"script", "-qec", "scratch run web", "/dev/null"},
			Env:  append([]string{"TERM=xterm", "SHELL=/bin/sh"}, env...),
		})
	}
	onTerminal().Expect(0, "\x1b[32mweb: passed")
	onTerminal("NO_COLOR=1").Expect(0, "web: passed").Lacks("\x1b")
	onTerminal("TERM=dumb").Expect(0, "web: passed").Lacks("\x1b")
}

func TestHelpAndVersionGoToStdout(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	assert.Contains(t, w.Scratch("help").Expect(0).Stdout, "Exit codes:")
	assert.Regexp(t, `^scratch \S+ go1\.`, w.Scratch("version").Expect(0).Stdout)
	assert.Empty(t, w.Scratch().Expect(2, "needs a verb").Stdout)
}
