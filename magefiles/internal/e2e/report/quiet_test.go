//go:build integration && linux

package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAQuietRunPrintsOnlyWhenItFails(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, passes, harms(w), "func TestFails(t *testing.T) { t.Fail() }")
		assert.Empty(t, w.Scratch("test", "--quiet", "--", "-run=Passes").Expect(0, "ok ").Stderr)
		w.Scratch("test", "--quiet", "--", "-run=Fails").Expect(1, "guard: "+world.Level, "the tests failed")
		w.Scratch("test", "--quiet", "--", "-run=Writes").Expect(3, "policy: standard", "1 violation")
	})
}

func TestJSONIsQuietUnlessTheGuardIsWeak(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	module(w, passes)
	assert.Empty(t, w.Scratch("test", "--", "-json").Expect(0).Stderr)
	with(w, "SCRATCH_QUIET=0", "test", "--", "-json").Expect(0, "guard: "+world.Level)
	w.Scratch("test", "--", "-json=false").Expect(0, "guard: "+world.Level)
	with(w, "SCRATCH_GUARD=env", "test", "--", "-json").Expect(0, "isolation was not proven")
	assert.Empty(t, with(w, "SCRATCH_GUARD=env", "test", "--quiet", "--", "-json").Expect(0).Stderr)
}

// flaky fails the first time that it runs in a checkout.
const flaky = `func TestFlaky(t *testing.T) {
	if _, err := os.Stat("ran"); err != nil {
		os.WriteFile("ran", nil, 0o600)
		t.Fail()
	}
}`

func TestGotestsumSeesNoErrorAndRerunsFailures(t *testing.T) {
	t.Parallel()
	snippets := world.Snippets(t, "docs/recipes.md", "sh")
	at := slices.IndexFunc(snippets, func(s string) bool { return strings.HasPrefix(s, "gotestsum") })
	recipe := strings.Split(snippets[at], "\n")
	once, rerun := recipe[0], recipe[1]
	world.Each(t, func(t *testing.T, w *world.World) {
		install(t, w, "gotestsum")
		w.Write("scratch.yaml", standard)
		module(w, passes, listens)
		w.Run("sh", "-c", once).Expect(0, "DONE 2 tests in ").Lacks("error")
		w.Run("sh", "-c", "SCRATCH_QUIET=0 "+once).Expect(0, " errors in ")

		module(w, passes, flaky)
		w.Run("sh", "-c", rerun).Expect(0, "DONE 2 runs, 3 tests, 1 failure in ")

		module(w, passes, harms(w))
		w.Run("sh", "-c", rerun).Expect(3, "1 violation")
	})
}
