//go:build unix

package harness_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
)

func TestALinkInPlaceOfThePrivateDirectoryIsNotFollowed(t *testing.T) {
	for _, when := range []string{"before a rebuild", "during a rebuild", "before a reset", "before the snapshot"} {
		t.Run(when, func(t *testing.T) {
			f, outside := newFakes(t), t.TempDir()
			kept := []string{filepath.Join(outside, "build", "file"), filepath.Join(outside, "build.next", "file")}
			for _, file := range kept {
				require.NoError(t, os.MkdirAll(file, 0o700))
			}
			replace := func(root string) {
				private := filepath.Join(root, ".scratchkit")
				assert.NoError(t, os.RemoveAll(private))
				assert.NoError(t, os.Symlink(outside, private))
			}
			spec := f.spec("web")
			spec.Snapshot = new(harness.Snapshot)
			switch when {
			case "before a rebuild", "during a rebuild":
				spec.Build = []string{"make"}
			case "before the snapshot":
				f.acts["web"] = func(p *fake) { replace(p.env("SCRATCH_ROOT")); p.say("up") }
			}
			app := start(t, spec)
			change := app.Reset
			if spec.Build != nil {
				change = app.Rebuild
			}
			if when == "during a rebuild" {
				f.acts["make"] = func(p *fake) { replace(app.Root()); p.exit(0) }
			} else {
				replace(app.Root())
			}
			assert.ErrorContains(t, change(t.Context()), "replaced with a link")
			_ = app.Stop(t.Context()) // it repeats the failure of a reset

			top, _ := filepath.Glob(outside + "/*")
			assert.Len(t, top, 2)
			below, _ := filepath.Glob(outside + "/*/*")
			assert.ElementsMatch(t, kept, below)
		})
	}
}
