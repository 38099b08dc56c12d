package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
)

func TestOnlyTheHomesOwnGrantsAndToolchainsHoldThroughALinkInIt(t *testing.T) {
	const link, inHome = home + "/.config/app/link", guard.ReasonHome
	p := testPolicy()
	p.Wider.Checkouts = []string{checkout}
	p.Allow = guard.Rules{
		Read: []string{"/etc", "/opt/go", checkout, home + "/dotfiles"}, Write: []string{checkout + "/out"},
		List: []string{"/srv"}, Create: []string{"/mnt"},
	}
	p.Grant = p.Allow
	p.Grant.Read = append([]string{"/opt/go"}, p.Allow.Read...) // a toolchain's
	for name, c := range map[string]struct {
		access file
		want   string
	}{
		"allowed outside":         {read("/etc/app.conf"), inHome},
		"allowed in the checkout": {read(checkout + "/go.mod"), inHome},
		"writable":                {write(checkout + "/out/a"), inHome},
		"listable":                {folder(read("/srv")), inHome},
		"open to new files":       {read("/mnt/a"), inHome},
		"the checkout's top":      {stat(checkout), inHome},
		"above the checkout":      {stat(home + "/src"), inHome},
		"above the root":          {folder(read("/tmp")), inHome},
		"a folder of PATH":        {stat("/usr/bin"), inHome},
		"allowed in the home":     {read(home + "/dotfiles/gitconfig"), allowed},
		"also a toolchain's":      {read("/opt/go/VERSION"), allowed},
	} {
		for _, p.Strictness = range []guard.Strictness{guard.Strict, guard.Standard} {
			assert.Equal(t, allowed, outcome(p.File(c.access)), "%s, directly, under %s", name, p.Strictness)
			if c.access.Op == guard.Stat && p.Strictness == guard.Standard {
				c.want = quiet
			}
			assert.Equal(t, c.want, outcome(p.File(via(link, c.access))), "%s, under %s", name, p.Strictness)
		}
	}
}
