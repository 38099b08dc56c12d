package gotest

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
)

// unsetVariables returns the environment variables that the tests asked for and did not have. logged are those in
// the test log.
func (w *wrapper) unsetVariables(logged []string) []string {
	vars := environ.Parse(w.Cell.Policy.Env)
	isSet := func(name string) bool {
		_, set := vars.Lookup(name)
		return set
	}
	early := slices.DeleteFunc(askedOutsideTests(w.outcome.Dir), isSet)
	if len(early) > 0 {
		// Build constraints may have kept a file out of the binary.
		binary, _ := os.ReadFile(w.binary)
		early = slices.DeleteFunc(early, func(name string) bool { return !bytes.Contains(binary, []byte(name)) })
	}
	names := slices.Concat(slices.DeleteFunc(logged, isSet), early)
	slices.Sort(names)
	return slices.Compact(names)
}

// loggedVariables returns the environment variables that a test log names.
func loggedVariables(log []byte) (names []string) {
	for line := range bytes.Lines(log) {
		if name, ok := bytes.CutPrefix(line, []byte("getenv ")); ok {
			names = append(names, string(bytes.TrimSpace(name)))
		}
	}
	return names
}

// askedOutsideTests returns the constant arguments of Getenv and LookupEnv in a package's test files, outside the tests
// themselves. The test log begins only with m.Run, and so misses TestMain, init and the package's variables.
func askedOutsideTests(dir string) (names []string) {
	constants := map[string]ast.Expr{}
	var arguments []ast.Expr
	visit := func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			return n.Name.Name == "TestMain" || TestKind(n.Name.Name) == ""
		case *ast.ValueSpec:
			for i := range min(len(n.Names), len(n.Values)) {
				constants[n.Names[i].Name] = n.Values[i]
			}
		case *ast.CallExpr:
			called, ok := n.Fun.(*ast.SelectorExpr)
			if ok && len(n.Args) == 1 && (called.Sel.Name == "Getenv" || called.Sel.Name == "LookupEnv") {
				arguments = append(arguments, n.Args[0])
			}
		}
		return true
	}
	entries, _ := os.ReadDir(dir) // go has just compiled these files
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "_test.go") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution); err == nil {
			ast.Inspect(file, visit)
		}
	}
	for _, argument := range arguments {
		if ident, ok := argument.(*ast.Ident); ok {
			argument = constants[ident.Name]
		}
		if literal, ok := argument.(*ast.BasicLit); ok {
			if name, err := strconv.Unquote(literal.Value); err == nil {
				names = append(names, name)
			}
		}
	}
	return names
}
