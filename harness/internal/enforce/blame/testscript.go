package blame

import (
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
)

// scriptOf names the test and the script that testscript is running on one of the stacks. Each script is a parallel
// subtest, which outlives the function of its test, so only its testing.T knows either name.
func scriptOf(stacks [][]gostack.Frame, testName func(int, []gostack.Frame) string) (test, script string, ok bool) {
	for i, frames := range stacks {
		if slices.ContainsFunc(frames, func(f gostack.Frame) bool { return strings.Contains(f.Func, "/testscript.") }) {
			if test, script, ok = strings.Cut(testName(i, frames), "/"); ok {
				break
			}
		}
	}
	return test, script, ok
}
