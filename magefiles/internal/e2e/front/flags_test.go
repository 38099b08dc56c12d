//go:build integration && linux

package front

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestFlagsWorkThroughMage(t *testing.T) {
	t.Parallel()
	bin := world.MageBin(t)
	world.Each(t, func(t *testing.T, w *world.World) {
		withApps(w)
		mage := func(line string) world.Result { return w.Run(append([]string{bin}, strings.Fields(line)...)...) }

		r := mage("scratch:list scratch:run web --quiet -- --quiet").Expect(0, "web[--quiet]")
		assert.Empty(t, r.Stderr)
		mage("test:suite say --policy lax").Expect(2, "--policy")
		mage("scratch:list scratch:exec -- echo hello").Expect(0, "hello")
		mage("scratch:up web -d --json").Expect(0, `"name":"web"`)
		mage("scratch:restart web -- --build").Expect(0, "rebuilt and restarted")
		mage("scratch:restart -- --bild").Expect(2, "has no flag --bild", "usage: mage scratch:restart")
		mage("scratch:down web").Expect(0)

		w.Write("scratch.yaml", "apps: {}\n")
		mage("scratch:list scratch:doctor -- --check").Expect(0, "no scratch roots", "blocked and named")
		w.AssertNothingLeft()
	})
}
