//go:build integration && linux

// Package fallback tests runs on a machine that cannot give guard level kernel.
package fallback

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const noLandlock = "SCRATCHKIT_TEST_LANDLOCK_ABI"

// weak returns the command line of scratch under another seccomp listener, where level kernel cannot be had.
func weak(t *testing.T, args ...string) []string {
	t.Helper()
	return append([]string{world.Program(t, "testdata/safe/occupy"), world.ScratchBin(t)}, args...)
}

func TestNothingStartsAtAWeakLevelUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Env[noLandlock] = "0"
		stray := w.Path("~/stray")
		config := fmt.Sprintf(`apps: {it: {kind: job, build: touch built, run: touch %[1]s, suite: 'true'}}
test: {suites: {s: {run: touch %[1]s}}}
`, stray)
		verbs := [][]string{{"run", "it"}, {"test", "s"}, {"exec", "--", "touch", stray}}
		for _, tooLittle := range []string{"", "fallback: landlock\n"} {
			w.Write("scratch.yaml", tooLittle+config)
			for _, args := range append(verbs, []string{"doctor"}) {
				w.Run(weak(t, args...)...).
					Expect(2, "seccomp listener", "neither blocked nor reported", "fallback: env")
			}
			require.NoFileExists(t, stray)
			require.NoFileExists(t, w.Path("built"))
		}

		w.Do(world.Cmd{Args: weak(t, "test", "s"), Env: []string{"SCRATCH_GUARD=env"}}).Expect(0)
		require.NoError(t, os.Remove(stray))
		w.Write("scratch.yaml", "fallback: env\n"+config)
		for _, args := range verbs {
			w.Run(weak(t, args...)...).Expect(0)
			require.NoError(t, os.Remove(stray), "the error told the truth")
		}
		w.Run(weak(t, "doctor", "--check")...).Expect(0, "NOT BLOCKED")
	})
}

func TestOnlyTheUsersOwnCommandsMakeAServiceNeedAcceptance(t *testing.T) {
	t.Parallel()
	world.Need(t, "redis-server")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Env[noLandlock] = "0"
		w.Write("scratch.yaml", "apps: {cache: {use: redis, args: [--maxclients, '50']}, all: {needs: [cache]}}\n")
		w.Run(weak(t, "up", "all", "--detach")...).Expect(0)
		w.Run(weak(t, "exec", "cache", "--", "true")...).Expect(2, "fallback: env")
		w.Scratch("down", "all").Expect(0)
		w.Run(weak(t, "run", "cache", "--", "true")...).Expect(2, "fallback: env").Lacks("guard: env")

		w.Write("scratch.yaml", "apps: {cache: {use: redis, init: [touch seed]}}\n")
		w.Run(weak(t, "up", "cache", "--detach")...).Expect(2, "fallback: env")
	})
}

func TestARunInsideAGuardedRunNeedsNoAcceptance(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Env[noLandlock] = "0"
		w.Write("scratch.yaml", "test: {pass: ["+noLandlock+"]}\n")
		inner := []string{world.ScratchBin(t), "exec", "--", "echo", "inner", "ran"}
		w.Scratch(append([]string{"exec", "--"}, inner...)...).Expect(0, "inner ran")
		w.Do(world.Cmd{
			Args: weak(t, append([]string{"exec", "--"}, inner...)...), Env: []string{"SCRATCH_GUARD=env"},
		}).Expect(0, "inner ran")

		// The variables of a run that is still going do not make another process a part of it.
		const script = "export -p >.vars; mv .vars vars; sleep 600"
		outer := w.Start("env", "SCRATCH_GUARD=env", "scratch", "exec", "--", "sh", "-c", script)
		world.Eventually(t, func() error {
			_, err := os.Stat(w.Path("vars"))
			return err
		})
		copied := w.Run(append([]string{"sh", "-c", `. ./vars; exec "$@"`, "sh"}, weak(t, "exec", "--", "true")...)...)
		copied.Expect(2, "fallback: env")
		outer.Signal(syscall.SIGTERM)
		outer.Wait()
	})
}

func TestLevelHookStartsOnlyWhatItCanFollowUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	world.Need(t, "/usr/bin/python3")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Env[noLandlock] = "0"
		stray := w.Path("~/stray")
		w.Write("run.py", fmt.Sprintf(`import subprocess, sys
subprocess.run([sys.executable, "-c", "print('followed', 6 * 7)"])
try:
    subprocess.run(["touch", %q])
except OSError:
    pass
`, stray))
		const config = "test: {suites: {s: {run: /usr/bin/python3 run.py}}}\n"
		w.Write("scratch.yaml", config)
		w.Run(weak(t, "test", "s")...).Expect(3, "followed 42", "cannot follow", "run.py:4", "fallback: hook").
			Lacks("ignore")
		assert.NoFileExists(t, stray)

		w.Write("scratch.yaml", "fallback: hook\n"+config)
		w.Run(weak(t, "test", "s")...).Expect(0, "guard: hook")
		assert.FileExists(t, stray)
	})
}

func TestLevelHookFollowsAGoTestBinaryAndItsCopies(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	w.Copy("testdata/safe/hooked", ".")
	w.Env["STAND_IN"], w.Env[noLandlock] = w.Home, "0"
	w.Write("scratch.yaml", "test: {pass: [STAND_IN]}\n")
	test := func(name string) world.Result {
		return w.Run(weak(t, "test", "--", "-vet=off", "-run=^"+name+"$", ".")...)
	}
	test("TestOwnChildren").Expect(3, "cleared", "copy").Lacks("cannot follow")
	test("TestUnseen").Expect(3, "cannot follow", "fallback: hook")
	assert.NoFileExists(t, w.Path("~/unseen"))
}

func TestLevelHookOpensNoDirectoryOfTheHomeUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	world.Need(t, "/usr/bin/python3")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("run.py", "print('ran', 6 * 7)\n")
		const config = "test: {suites: {s: {run: /usr/bin/python3 run.py, allow: {write: [~/.app.log]}}}}\n"
		w.Write("scratch.yaml", "fallback: hook\n"+config)
		if !strings.Contains(w.Run(weak(t, "test", "s")...).Expect(0, "ran 42").Stderr, "Landlock blocks") {
			world.Skip(t, "this kernel has no Landlock")
		}
		w.Write("scratch.yaml", config)
		w.Run(weak(t, "test", "s")...).Expect(2, "change all of "+w.Home+",", "fallback: hook").Lacks("ran 42")
	})
}
