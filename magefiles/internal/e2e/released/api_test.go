//go:build integration && linux

package released

import (
	"strings"
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestTheAPICheckRefusesABreakThatTheManualShowsAndTheChangelogOmits(t *testing.T) {
	t.Parallel()
	node, w := world.Need(t, "node"), world.New(t)
	w.Write("page.md", "Hidden is prose. Set `Suite.Isolate`.\n```go\napp.Stop(ctx)\nready.HTTP(\"/\")\n```\n")
	for _, c := range []struct {
		change, changelog string
		code              int
	}{
		{"", "", 0},
		{"- ./harness.Hidden: removed", "", 0},
		{"- ./harness.Suite.Isolate: removed", "", 1},
		{"- ./harness.Suite.Isolate: removed", "`Suite.Isolate` is gone.", 0},
		{"- ./harness.Suite.Isolate: removed", "`Suite.Isolated` is new. Isolate your suites.", 1},
		{"- ./harness.(*App).Stop: changed from func() to func() error", "", 1},
		{"- ./harness.(*App).Stop: changed from func() to func() error", "`App.Stop` returns an error.", 0},
		{"- ./harness.(*App).Stop, method set of *Server: removed", "", 1},
		{"- ./harness/ready.HTTP: removed", "`ready.HTTP` is gone.", 0},
		{"- package example.com/m/harness/ready: removed", "`harness/ready/more` is gone.", 1},
		{"- package example.com/m/harness/ready: removed", "`harness/ready` is gone.", 0},
		{"- package example.com/m/ports/yamltree: removed", "", 0},
		{"a line of another form", "", 1},
	} {
		t.Run(c.change, func(t *testing.T) {
			w := w.For(t)
			w.Write("CHANGELOG.md", c.changelog)
			w.Do(world.Cmd{
				Args:  []string{node, world.Repo(".ci/api.js"), "example.com/m", "CHANGELOG.md", "page.md"},
				Stdin: strings.NewReader(c.change + "\n"),
			}).Expect(c.code, c.change)
		})
	}
}
