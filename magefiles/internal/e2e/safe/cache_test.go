//go:build integration && linux

package safe

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const cached = "(cached)"

var cacheable = []string{"-vet=off", "./..."}

func TestAPassIsReusedUntilSomethingChanges(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, "probe")
		w.Write("testdata/input", "one")
		w.Age("testdata")
		w.Env["READ"], w.Env["WORD"] = "testdata/input", "one"
		configure(w, "pass: [READ, WORD]")
		plain(t, w, cacheable...).Expect(0)
		plain(t, w, cacheable...).Expect(0, cached)

		runsOnce := func(after string) {
			t.Helper()
			assert.NotContains(t, guarded(t, w, cacheable...).Expect(0).Stdout, cached, "after %s", after)
			assert.Contains(t, guarded(t, w, cacheable...).Expect(0).Stdout, cached, "the second run after %s", after)
		}
		runsOnce("an unguarded pass")
		w.Env["WORD"] = "two"
		runsOnce("a change of a passed variable")
		configure(w, "pass: [READ, WORD]", "lease: [./...]")
		runsOnce("a change of policy")
		configure(w, "pass: [READ, WORD]", "lease: [./...]", "env: {MODE: unit}")
		runsOnce("a change of env")
		w.Write("testdata/input", "longer")
		w.Age("testdata")
		runsOnce("a change of testdata")
		for _, level := range []string{"landlock", "env"} {
			guardedWith(t, w, []string{"SCRATCH_GUARD=" + level, lowerABI}, cacheable...).Expect(0).Lacks(cached)
		}

		w.Env["NOT_PASSED"] = "1"
		guarded(t, w, cacheable...).Expect(0, cached)
		guarded(t, w, "-vet=off", "-count=1", "./...").Expect(0).Lacks(cached)
		w.AssertNothingLeft()
	})
}

func TestAViolationIsNeverCachedAway(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, "probe")
		w.Env["READ"] = w.Path("~/.netrc")
		plain(t, w, cacheable...).Expect(0)
		plain(t, w, cacheable...).Expect(0, cached)

		// Each of these passes would hide it, if it were reused.
		configure(w, "pass: [READ]", "ignore: {read: [~/.netrc]}")
		guarded(t, w, cacheable...).Expect(0)
		configure(w, "pass: [READ]")
		for _, level := range []string{"env", "landlock"} {
			guardedWith(t, w, []string{"SCRATCH_GUARD=" + level, lowerABI}, cacheable...).Expect(0)
		}

		for range 2 {
			guarded(t, w, cacheable...).Expect(3, ".netrc").Lacks(cached)
		}
	})
}

func TestAPassOnAMissingFileIsNotReusedOnceItIsThere(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	module(w, "probe")
	configure(w, "env: {REMOVE: state.db}")
	// With the checkout outside the home, a call that would fail anyway is no violation.
	w.Env["REMOVE"], w.Env["HOME"] = "state.db", w.Mkdir(w.Dir+"/elsewhere")
	w.Write(w.Dir+"/elsewhere/.config/go/telemetry/mode", "off\n")
	guarded(t, w, cacheable...).Expect(0)
	guarded(t, w, cacheable...).Expect(0, cached)

	w.Write("state.db", "precious")
	w.Age("state.db")
	guarded(t, w, cacheable...).Expect(3, "write "+w.Path("state.db"))
	require.FileExists(t, w.Path("state.db"))

	plain(t, w, only("TestProbe")...).Expect(0)
	assert.NoFileExists(t, w.Path("state.db"), "without the guard")
}

func TestWhatGoCannotSeeIsNeverCached(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, "probe")
		configure(w, "pass: [READ]", "sources: [../sibling]", "allow: {read: [~/.fonts]}")
		args := append([]string{"-v"}, cacheable...)
		for _, c := range []struct{ file, level string }{
			{"~/src/sibling/data", world.Level}, {"~/.fonts/data", world.Level}, {"~/src/sibling/data", "landlock"},
		} {
			w.Env["SCRATCH_GUARD"] = c.level
			for _, text := range []string{"first", "second"} {
				w.Mkdir("~/.fonts")
				w.Env["READ"] = w.Write(c.file, text)
				w.Age(c.file)
				guardedWith(t, w, []string{lowerABI}, args...).Expect(0, text).Lacks(cached)
			}
		}

		// Plain go test does not look outside the module, and answers with the old text.
		plain(t, w, args...).Expect(0, "second")
		w.Write("~/src/sibling/data", "third")
		plain(t, w, args...).Expect(0, cached, "second")

		// A package that leaves them alone is still cached.
		w.Env["READ"], w.Env["SCRATCH_GUARD"] = "", world.Level
		guarded(t, w, args...).Expect(0)
		guarded(t, w, args...).Expect(0, cached)
	})
}

func TestAnotherBuildOfTheToolkitRunsTheTestsAgain(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	module(w, "probe")
	installed := w.Copy(world.ScratchBin(t), w.Dir+"/bin/scratch")
	command := append([]string{installed, "test", "--"}, cacheable...)
	w.Run(command...).Expect(0)
	w.Run(command...).Expect(0, cached)

	require.NoError(t, os.Remove(installed))
	build := strings.Fields("go build -buildvcs=false -ldflags=-s -o " + installed + " ./magefiles/cmd/scratch")
	require.NoError(t, world.Host(world.Repo(), nil, build...))
	w.Run(command...).Expect(0).Lacks(cached)
}
