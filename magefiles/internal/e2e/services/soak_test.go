//go:build integration && linux && soak

package services_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestSixteenParallelTestsEachGetAPostgres(t *testing.T) {
	t.Parallel()
	binary := world.Cached(t, "sixteen", func(dir string) error {
		return world.Host(world.Repo(testdata, "sixteen"), nil, "go", "test", "-vet=off", "-c", "-o", dir+"/test")
	}) + "/test"
	world.Each(t, func(t *testing.T, w *world.World) {
		prepare(t, w, "postgres")
		before := w.Snapshot()
		r := w.Run(binary, "-test.v", "-test.parallel=16").Expect(0)
		assert.Equal(t, 16, strings.Count(r.Stdout, "--- PASS: TestEachHasItsOwnDatabase/"))
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}
