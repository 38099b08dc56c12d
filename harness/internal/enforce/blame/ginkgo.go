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

	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
)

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
		path = filepath.Base(path) // -trimpath has cut it, and the guard runs in the package's folder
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
