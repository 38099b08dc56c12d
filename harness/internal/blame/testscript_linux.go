package blame

import (
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/gostack"
)

// scriptOf names the test and the script that testscript is running on one of the stacks. Each script is a parallel
// subtest, which outlives the function of its test, so only its testing.T knows either name.
func scriptOf(b *gostack.Binary, stacks [][]gostack.Frame) (test, script string, ok bool) {
	for _, frames := range stacks {
		if slices.ContainsFunc(frames, func(f gostack.Frame) bool { return strings.Contains(f.Func, "/testscript.") }) {
			if test, script, ok = strings.Cut(b.TestName(frames), "/"); ok {
				break
			}
		}
	}
	return test, script, ok
}
