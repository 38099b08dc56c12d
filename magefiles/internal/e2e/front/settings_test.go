//go:build integration && linux

package front

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestLooseSpellingsOfAPortAreReadAsMeant(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		for text, port := range map[string]string{"web:15120\n": "15120", "web: 15122/tcp\n": "15122"} {
			w.Write("dev-ports.yaml", "ports:\n  "+text)
			w.Scratch("ports").Expect(0, port)
		}
	})
}
