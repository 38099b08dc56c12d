//go:build integration && linux

package safe

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestALowerLevelSaysWhatItDoesNotEnforce(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, "probe")
		configure(w, "pass: [READ, WRITE]")
		w.Env["READ"], w.Env["WRITE"] = w.Path("~/notes.txt")+":go.mod", w.Path("~/new")
		before := w.Snapshot()

		for _, abi := range []string{"", "1"} {
			r := guardedWith(t, w, []string{"SCRATCH_GUARD=landlock", lowerABI + abi},
				only("TestProbe", "TestOther")...)
			r.Expect(0, "guard: landlock (SCRATCH_GUARD asks for it)", "not enforced: a blocked call is not named",
				"notes.txt: "+denied, "new: "+denied, "module example.com/probe")
			assert.Equal(t, "landlock", r.Guard)
			w.AssertUnchanged(before)
			if abi == "1" {
				r.Expect(0, "not enforced: TCP is not blocked")
			}
		}
		guardedWith(t, w, []string{"SCRATCH_GUARD=landlock", lowerABI + "0"}).Expect(2, "no Landlock").
			Lacks("example.com/probe")
		guardedWith(t, w, []string{"SCRATCH_GUARD=strict"}).Expect(2, "SCRATCH_GUARD", "kernel").
			Lacks("example.com/probe")

		r := guardedWith(t, w, []string{"SCRATCH_GUARD=env"}, only("TestProbe")...)
		r.Expect(0, "guard: env", "not enforced: access to files", "isolation was not proven", "decoy notes")
		assert.FileExists(t, w.Path("~/new"))
		w.AssertNothingLeft()
	})
}

func TestAtLevelEnvNoProgramIsOnPATH(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	bin, log := w.Dir+"/bin", w.Write(w.Dir+"/ran", "")
	for _, name := range []string{"docker", "systemctl", "browser"} {
		w.Write(bin+"/"+name, "#!/bin/sh\necho "+name+" >> "+log+"\n")
	}
	w.Env["PATH"] = bin + ":" + w.Env["PATH"]
	accidents(w, "BROWSER="+bin+"/browser")

	r := guardedWith(t, w, []string{"SCRATCH_GUARD=env"}, only("TestRealPrograms")...)
	r.Expect(0)
	assert.Contains(t, outcomes(r.Result)["by-name"], "not found")
	assert.Equal(t, "browser\n", w.Read(log), "only the program that was started by its path")
}

// A process tree has one seccomp listener, so the level kernel cannot be had under another.
func TestWithoutAListenerKernelIsRefusedAndAutoSaysWhy(t *testing.T) {
	t.Parallel()
	occupy := world.Program(t, "testdata/safe/occupy")
	world.ScratchBin(t)
	world.Each(t, func(_ *testing.T, w *world.World) {
		module(w, "probe")
		nested := func(env ...string) world.Result {
			return w.Do(world.Cmd{
				Args: append([]string{occupy, "scratch", "test", "--"}, only("TestProbe")...), Env: env,
			})
		}
		nested("SCRATCH_GUARD=kernel").Expect(2, "SCRATCH_GUARD", "cannot be had").Lacks("TestProbe")
		nested().Expect(0, "guard: hook (", "seccomp listener", "not enforced: raw", "--- PASS: TestProbe")

		// Level hook is only for a runner that can be hooked.
		w.Write("scratch.yaml", "fallback: env\ntest: {suites: {other: {run: 'true'}}}\n")
		other := func(env ...string) world.Result {
			return w.Do(world.Cmd{Args: []string{occupy, "scratch", "test", "other"}, Env: env})
		}
		other().Expect(0, "guard: landlock (", "seccomp listener", "not enforced: ")
		other(lowerABI+"0").Expect(0, "guard: env (", "no Landlock", "not enforced: ")
		w.Do(world.Cmd{Args: []string{"scratch", "test", "other"}, Env: []string{"SCRATCH_GUARD=hook"}}).
			Expect(0, "guard: kernel")
		w.Write("scratch.yaml", "guard: hook\ntest: {suites: {other: {run: 'true'}}}\n")
		other().Expect(2, "guard level hook works inside a test runner")

		const app = "apps: {it: {kind: job, run: 'true', suite: 'true'%s}}\nguard: hook\n"
		w.Write("scratch.yaml", fmt.Sprintf(app, ""))
		w.Scratch("run", "it").Expect(0, "guard: kernel")
		w.Scratch("exec", "--", "true").Expect(0, "guard: kernel")
		w.Write("scratch.yaml", fmt.Sprintf(app, ", guard: hook"))
		w.Scratch("doctor").Expect(2, "scratch.yaml:1", "only for unit tests")
		w.AssertNothingLeft()
	})
}
