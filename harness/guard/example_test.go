package guard_test

import (
	"cmp"
	"fmt"

	"github.com/scratchkit/scratchkit/harness/guard"
)

func ExamplePolicy_File() {
	policy := guard.Policy{
		Test:    true,
		Homes:   []string{"/home/dev"},
		Sources: []string{"/home/dev/src/app"},
		Own:     []string{"/tmp/fixtures"},
	}
	for _, path := range []string{"/tmp/fixtures/out", "/home/dev/src/app/golden", "/home/dev/.config/app"} {
		verdict := policy.File(guard.FileAccess{Op: guard.Write, Path: path})
		fmt.Printf("write %s: %s\n", path, cmp.Or(verdict.Reason, "allowed"))
	}
	// Output:
	// write /tmp/fixtures/out: allowed
	// write /home/dev/src/app/golden: source tree
	// write /home/dev/.config/app: real home
}
