//go:build integration && linux

package harmless

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestTheManualsServiceStartsInAGuardedTestAndItsSnapshotLasts(t *testing.T) {
	world.Slow(t)
	each(t, func(t *testing.T, w *world.World) {
		w.RequireToolkit()
		w.Write("store/store_test.go", world.Snippet(t, "docs/services.md", "go", "TestStore"))
		var images []string
		for range 2 {
			w.Scratch("test", "--", "-vet=off", "-count=1", "-v", "./store").Expect(0, "--- PASS: TestStore")
			found := w.Run("find", w.Base, "-name", "*.image", "-printf", "%p %i %T@\n").Expect(0).Stdout
			require.Equal(t, 1, strings.Count(found, "\n"), found)
			images = append(images, found)
		}
		assert.Equal(t, images[0], images[1])
		w.AssertNothingLeft()
	})
}
