//go:build integration && linux

package front

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestCIThatIsTurnedOffAsksForNoLevel(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		// Under another listener, the level that CI asks for cannot be had.
		doctor := []string{world.Program(t, "testdata/safe/occupy"), world.ScratchBin(t), "doctor"}
		w.Do(world.Cmd{Args: doctor, Env: []string{"CI=true"}}).Expect(2, "cannot be had")
		w.Do(world.Cmd{Args: doctor, Env: []string{"CI=false"}}).Expect(0)
	})
}

func TestLooseSpellingsOfAPortAreReadAsMeant(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		for text, port := range map[string]string{"web:15120\n": "15120", "web: 15122/tcp\n": "15122"} {
			w.Write("dev-ports.yaml", "ports:\n  "+text)
			w.Scratch("ports").Expect(0, port)
		}
	})
}
