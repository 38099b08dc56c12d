//go:build integration && linux

package hook

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestLinksAndChildrenAreJudgedAndOwnThingsAreNot(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Need(t, "/usr/bin/python3")
	world.Each(t, func(t *testing.T, w *world.World) {
		checkOut(w, "standard")
		args := goArgs(".", "TestLinks|TestChildren|TestCheckout|TestDialsItsOwnServer|TestTrace")
		before := w.Snapshot(".")
		r := guarded(t, w, args)
		r.Expect(3, "guard: hook", "not enforced: raw system calls", "left.txt")
		w.AssertUnchanged(before)
		w.AssertNothingLeft()

		var found []string
		for _, v := range r.Violations {
			found = append(found, v.What()+" by "+v.Test)
			assert.Contains(t, blamedLine(w, v), "put(")
		}
		assert.ElementsMatch(t, []string{
			"write " + w.Path("~/swapped") + " by TestLinks", "write " + w.Path("~/last") + " by TestLinks",
			"write " + w.Path("~/climbs") + " by TestLinks", "write " + w.Path("go.mod") + " by TestCheckout",
			"write " + w.Path("~/cleared") + " by TestChildren", "write " + w.Path("~/copy") + " by TestChildren",
		}, found)
		for _, label := range []string{"link itself", "new", "own", "built", "left", "scratch home", "own server"} {
			assert.Equal(t, "<nil>", outcomes(r.Result)[label], label)
		}
		require.Len(t, r.HomeWrites, 1)
		assert.Equal(t, "~/.apprc TestCheckout", r.HomeWrites[0].Path+" "+r.HomeWrites[0].Test)

		control := plain(w, args).Expect(0, "syscall_unix.go:", "testing.go:")
		// The build cache may hold the standard library under either name of GOROOT.
		frame, above := regexp.MustCompile(`(?m)^frame .*`), regexp.MustCompile(`/.*/src/`)
		frames := func(out string) []string { return frame.FindAllString(above.ReplaceAllString(out, ""), -1) }
		assert.Equal(t, frames(control.Stdout), frames(r.Stdout))
		for _, name := range []string{"swapped", "last", "climbs", "cleared", "copy"} {
			assert.FileExists(t, w.Path("~", name), "without the guard")
		}
	})
}

func TestATestThatLosesTheJudgeIsRefusedAndFails(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		checkOut(w, "strict")
		guarded(t, w, goArgs(".", "TestLosesTheJudge")).Expect(1, denied, "could not reach the judge")
		assert.NoFileExists(t, w.Path("~/lost"))
	})
}

func TestOnlyLandlockStopsAnotherProgram(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		checkOut(w, "standard")
		w.Env["SCRATCHKIT_TEST_LANDLOCK_ABI"] = ""
		r := guarded(t, w, goArgs(".", "TestUnseen")).Expect(0, "but for the gaps above")
		if !strings.Contains(r.Stderr, "Landlock blocks their writes") {
			world.Skip(t, "this kernel has no Landlock")
		}
		assert.NoFileExists(t, w.Path("~/unseen"))

		w.Write("scratch.yaml", "test: {policy: standard, pass: [STAND_IN], allow: {write: [~/app.log]}}\n")
		guarded(t, w, goArgs(".", "TestUnseen")).Expect(0)
		assert.NoError(t, os.Remove(w.Path("~/unseen")), "the entry opens the whole home, once the level is accepted")

		w.Env["SCRATCHKIT_TEST_LANDLOCK_ABI"] = "0"
		guarded(t, w, goArgs(".", "TestUnseen")).Expect(0, "what other programs do are not seen").Lacks("Landlock")
		assert.FileExists(t, w.Path("~/unseen"))
	})
}

func TestCoverageOfTheStandardLibraryIsRefused(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	checkOut(w, "strict")
	w.Scratch("test", "--", "-coverpkg=all", ".").Expect(2, "-coverpkg=./...")
}
