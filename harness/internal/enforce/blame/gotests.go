package blame

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// GoTests finds tests in the stacks of goroutines. It is not safe for concurrent use.
type GoTests struct {
	policy *decision.Policy
	specs  specFiles
}

// NewGoTests prepares for a test binary that runs under a policy.
func NewGoTests(p *decision.Policy) *GoTests { return &GoTests{policy: p, specs: specFiles{}} }

// Site finds the test behind a goroutine's frames. ancestry returns the stacks that gostack.Binary.Ancestry describes.
// testName returns t.Name() for one of the stacks, where the goroutine's own has the index 0 and its ancestry follows.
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

// siteIn returns the innermost line that is in a test file, and the name of the outermost test.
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

// topFunction returns TestSave for example.com/app.TestSave.func1.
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

// A Ginkgo spec is a nameless function, and a stripped binary does not say where Ginkgo keeps its text. So the text
// comes from the source: the calls such as Describe and It around the line that is running.
var (
	namedNodes = []string{"Describe", "Context", "When", "It", "Specify", "DescribeTable", "DescribeTableSubtree"}
	setupNodes = []string{
		"BeforeEach", "JustBeforeEach", "AfterEach", "JustAfterEach", "BeforeAll", "AfterAll", "BeforeSuite",
		"AfterSuite", "SynchronizedBeforeSuite", "SynchronizedAfterSuite", "DeferCleanup",
	}
)

// A specNode is one such call.
type specNode struct {
	text                string
	firstLine, lastLine int
}

// specFiles holds the nodes of each source file that was read, the outer before the inner.
type specFiles map[string][]specNode

// nameOf returns the text of the spec that the first stack runs for, or "". The others are its ancestry.
func (files specFiles) nameOf(stacks [][]gostack.Frame) string {
	inGinkgo := func(f gostack.Frame) bool { return strings.Contains(f.Func, "onsi/ginkgo") }
	if !slices.ContainsFunc(slices.Concat(stacks...), inGinkgo) {
		return ""
	}
	for _, frames := range stacks {
		// The outermost call is the spec's own body. An inner one may be a helper that a container declares.
		for _, f := range slices.Backward(frames) {
			if text := files.textAt(f); text != "" {
				return text
			}
		}
	}
	return ""
}

func (files specFiles) textAt(f gostack.Frame) string {
	if !strings.HasSuffix(f.File, "_test.go") {
		return ""
	}
	nodes, known := files[f.File]
	if !known {
		nodes = readSpecNodes(f.File)
		files[f.File] = nodes
	}
	var texts []string
	for _, n := range nodes {
		if n.firstLine <= f.Line && f.Line <= n.lastLine {
			texts = append(texts, n.text)
		}
	}
	return strings.Join(texts, " ")
}

func readSpecNodes(path string) (nodes []specNode) {
	if !filepath.IsAbs(path) {
		path = filepath.Base(path) // -trimpath has cut it, and the guard runs in the package's directory
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	for node := range ast.Preorder(file) {
		call, isCall := node.(*ast.CallExpr)
		if !isCall || len(call.Args) == 0 {
			continue
		}
		n := specNode{firstLine: positions.Position(call.Lparen).Line, lastLine: positions.Position(call.Rparen).Line}
		switch name := calledName(call); {
		case slices.Contains(setupNodes, name):
			n.text = "[" + name + "]"
		case slices.Contains(namedNodes, strings.TrimPrefix(name, "F")): // F focuses a node
			// A text that is computed is shown as it is written.
			from, to := positions.Position(call.Args[0].Pos()), positions.Position(call.Args[0].End())
			n.text = string(source[from.Offset:to.Offset])
			if literal, err := strconv.Unquote(n.text); err == nil {
				n.text = literal
			}
			if name == "When" {
				n.text = "when " + n.text
			}
		default:
			continue
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func calledName(call *ast.CallExpr) string {
	switch f := call.Fun.(type) {
	case *ast.Ident:
		return f.Name
	case *ast.SelectorExpr:
		return f.Sel.Name
	}
	return ""
}
