//go:build integration && linux

package safe

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// stress starts one test of the flooding package. Landlock is off, so that only the supervisor's answers count.
func stress(t *testing.T, test string, env ...string) (*world.World, *world.Proc) {
	w := world.Unprivileged(t)
	accidents(w)
	before := w.Snapshot()
	t.Cleanup(func() { w.AssertUnchanged(before) })
	return w, start(w, append(env, lowerABI+"0"), "-vet=off", "-v", "-run="+test, "./stress")
}

func (r run) tries(target string) (n int) {
	for _, v := range r.at(target) {
		n += v.Count
	}
	return n
}

func TestSixtyFourThreadsLoseNoViolation(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w, p := stress(t, "TestThreads")
	r := finish(t, w, p)
	r.Expect(3, "200 times").Lacks("wrong answer")
	require.Len(t, r.Violations, 64)
	for thread := range 64 {
		assert.Equal(t, 200, r.tries(w.Path("~/thread-"+strconv.Itoa(thread))))
	}
}
