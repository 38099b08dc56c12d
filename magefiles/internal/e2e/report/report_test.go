//go:build integration && linux

package report

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestHarmComesFirstAndStandardIsOfferedForTheRest(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, listens, harms(w))
		w.Write("scratch.yaml", strict)
		r, rec := recorded(t, w, "test")
		r.Expect(3, "policy: standard, which refuses only harm, would clear 1 of 2 violations")
		assert.Regexp(t, `(?s)Harmful, .*TestWrites.*Unlisted, .*TestListens`, r.Stderr)
		require.Len(t, rec.Violations, 2)
		assert.Equal(t, guard.Harmful, rec.Violations[0].Class)
		assert.Equal(t, guard.Unlisted, rec.Violations[1].Class)
		w.Scratch("test", "--policy", "standard").Expect(3, "1 violation").Lacks("would clear", "TestListens")
	})
}

func TestHundredsOfViolationsFitAScreen(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, harms(w), `func TestCreates(t *testing.T) {
	for i := range 150 {
		os.WriteFile(fmt.Sprint("new", i), nil, 0o600)
	}
}`)
		w.Write("scratch.yaml", strict)
		r, rec := recorded(t, w, "test")
		r.Expect(3, "151 violations", "1 harmful: write (real home)", "150 unlisted: write (source tree)",
			"147 are not shown", "would clear 150 of 151")
		before, _, found := strings.Cut(r.Stderr, blockHeading)
		assert.True(t, found)
		assert.Less(t, strings.Count(before, "\n"), 40, r)
		assert.Len(t, rec.Violations, 151)
	})
}

func TestAViolationIsShownWhileItsTestHangs(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, harms(w), "func TestHangs(t *testing.T) { time.Sleep(time.Hour) }")
		p := w.Start("scratch", "test", "--quiet")
		assert.Contains(t, p.WaitFor("blocked write "+w.Path("~/leaked")), "TestWrites")
		p.Signal(syscall.SIGINT)
		p.Wait().Expect(3, "policy: standard", "1 violation")
		w.AssertNothingLeft()
	})
}

func TestADialThatWaitsForItsListenerIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		l := w.Listen("tcp", "127.0.0.1:0")
		address := l.Addr().(*net.TCPAddr).String()
		require.NoError(t, l.Close())
		module(w, fmt.Sprintf(`func TestWaits(t *testing.T) {
	net.Dial("tcp", %q)
	for _, err := os.Stat("go-on"); err != nil; _, err = os.Stat("go-on") {
		time.Sleep(20 * time.Millisecond)
	}
	net.Listen("tcp", %[1]q)
}`, address))
		p := w.Start("scratch", "test", "--policy", "standard")
		assert.Contains(t, p.WaitFor("warning: nobody listens at "+address), "TestWaits")
		w.Write("go-on", "")
		p.Wait().Expect(0).Lacks("violation", "blocked")
	})
}

func TestWhatTestsLeaveIsListedAndFailsNothing(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, `func TestSaves(t *testing.T) {
	for i := range 7 {
		os.WriteFile(fmt.Sprint(os.Getenv("HOME"), "/.saved", i), nil, 0o600)
	}
	os.WriteFile("left.txt", nil, 0o600)
}`)
		w.Write("scratch.yaml", standard)
		r, rec := recorded(t, w, "test")
		r.Expect(0, "wrote 7 files to their scratch home", "  ~/.saved0  example.com/app  TestSaves  app_test.go:",
			"and 2 more", "left 1 file in the checkout", "  left.txt  example.com/app  TestSaves")
		assert.Len(t, rec.HomeWrites, 7)
		require.Len(t, rec.CheckoutWrites, 1)
		assert.Equal(t, "left.txt", rec.CheckoutWrites[0].Path)
		assert.NoFileExists(t, w.Path("~/.saved0"))

		w.Write("left.txt", "the user's own")
		w.Scratch("test").Expect(3, "write "+w.Path("left.txt"))
	})
}
