package blame

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// GoTests finds tests in the stacks of goroutines. It is not safe for concurrent use.
type GoTests struct {
	policy *guard.Policy
	specs  specFiles
}

// NewGoTests prepares for a test binary that runs under a policy.
func NewGoTests(p *guard.Policy) *GoTests { return &GoTests{policy: p, specs: specFiles{}} }

// Site finds the test behind a goroutine's frames. ancestry is as gostack.Binary.Ancestry. testName gives t.Name() for
// one of the stacks, where the goroutine's own has the index 0 and its ancestry follows.
func (g *GoTests) Site(
	frames []gostack.Frame, ancestry func() [][]gostack.Frame, testName func(index int, stack []gostack.Frame) string,
) Site {
	s := siteIn(frames)
	stacks := [][]gostack.Frame{frames}
	if s.Test == "" {
		// This goroutine was started by a library, so look for the test among the goroutines that led to it.
		for _, stack := range ancestry() {
			stacks = append(stacks, stack)
			above := siteIn(stack)
			s.Test = above.Test
			if s.File == "" {
				s = above
			}
			if s.Test != "" {
				break
			}
		}
	}
	s.Case = g.specs.nameOf(stacks)
	if test, script, ok := scriptOf(stacks, testName); ok {
		s.Test, s.Case = test, script
	}
	if i := slices.IndexFunc(frames, g.inSources); s.File == "" && i >= 0 {
		s.File, s.Line = frames[i].File, frames[i].Line
	}
	return s
}

func indexOf(frames []gostack.Frame, function string) int {
	return slices.IndexFunc(frames, func(f gostack.Frame) bool { return f.Func == function })
}

func (g *GoTests) inSources(f gostack.Frame) bool {
	return fspath.WithinAny(f.File, g.policy.Sources) ||
		filepath.IsAbs(f.File) && fspath.WithinAny(fspath.Resolve(f.File), g.policy.Sources)
}

// siteIn gives the innermost line in a test file, and the outermost test.
func siteIn(frames []gostack.Frame) (s Site) {
	for _, f := range frames {
		inTest := strings.HasSuffix(f.File, "_test.go")
		if inTest && s.File == "" {
			s.File, s.Line = f.File, f.Line
		}
		if name := topFunction(f.Func); inTest && isTest(name) {
			s.Test = name
		} else if f.Func == "runtime.doInit" {
			s.Test = "init"
		}
	}
	// Examples and benchmarks may run on the goroutine of TestMain.
	if s.Test == "TestMain" {
		if i := indexOf(frames, "testing.(*M).Run"); i >= 0 {
			if inner := siteIn(frames[:i]); inner.Test != "" {
				return inner
			}
			return Site{}
		}
	}
	return s
}

// topFunction gives TestSave for example.com/app.TestSave.func1.
func topFunction(symbol string) string {
	symbol, _, _ = strings.Cut(symbol, "[")
	_, name, _ := strings.Cut(symbol[strings.LastIndexByte(symbol, '/')+1:], ".")
	name, _, _ = strings.Cut(name, ".")
	name, _, _ = strings.Cut(name, "-range")
	return name
}

func isTest(name string) bool {
	return slices.ContainsFunc([]string{"Test", "Benchmark", "Fuzz", "Example"}, func(prefix string) bool {
		rest, ok := strings.CutPrefix(name, prefix)
		return ok && (rest == "" || rest[0] < 'a' || rest[0] > 'z')
	})
}

// RunningTests names the tests that are running, and not waiting for their turn, on the given stacks.
func RunningTests(stacks [][]gostack.Frame) (tests []string) {
	for _, frames := range stacks {
		running := indexOf(frames, "testing.tRunner") >= 0 && indexOf(frames, "testing.(*T).Parallel") < 0
		if test := siteIn(frames).Test; test != "" && running {
			tests = append(tests, test)
		}
	}
	slices.Sort(tests)
	return slices.Compact(tests)
}
