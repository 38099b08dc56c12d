// Package getenv finds the environment variables that Go tests ask for, by reading their source. It serves where no
// log of those calls exists, and only for hints. It imports nothing of this repository.
package getenv

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"
)

// Names returns the constant arguments of Getenv and LookupEnv in the test files of a directory, apart from the
// functions for which skip is true. It adds those of the packages of the same module that these files import: all
// calls in a file that imports testing, and in other files the calls that run when the program starts.
func Names(dir string, skip func(function string) bool) []string {
	names, imports := scan(dir, true, skip)
	top, module := findModule(dir)
	for path := range imports {
		if rest, ok := strings.CutPrefix(path+"/", module+"/"); ok && module != "" {
			more, _ := scan(filepath.Join(top, rest), false, skip)
			names = append(names, more...)
		}
	}
	return names
}

func findModule(dir string) (top, path string) {
	for top = dir; ; top = filepath.Dir(top) {
		if data, err := os.ReadFile(filepath.Join(top, "go.mod")); err == nil || top == filepath.Dir(top) {
			return top, modfile.ModulePath(data)
		}
	}
}

// scan reads either the test files of a directory or its other Go files. It passes over a file that it cannot read.
func scan(dir string, tests bool, skip func(string) bool) (names []string, imports map[string]bool) {
	imports = map[string]bool{}
	constants := map[string]ast.Expr{}
	var arguments []ast.Expr
	var isHelper bool
	visit := func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.File:
			isHelper = false
		case *ast.ImportSpec:
			isHelper = isHelper || n.Path.Value == `"testing"`
			imports[strings.Trim(n.Path.Value, "\"`")] = true
		case *ast.FuncDecl:
			return tests && !skip(n.Name.Name) || !tests && (isHelper || n.Name.Name == "init")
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
	sources, asks := readSources(dir, tests)
	mode := parser.SkipObjectResolution
	if !asks {
		mode |= parser.ImportsOnly
	}
	for _, source := range sources {
		if file, err := parser.ParseFile(token.NewFileSet(), "", source, mode); err == nil {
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
	return names, imports
}

// readSources also reports whether any of the files may ask for a variable. Most do not, and need not be parsed whole.
func readSources(dir string, tests bool) (sources [][]byte, asks bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && strings.HasSuffix(name, "_test.go") == tests {
			source, _ := os.ReadFile(filepath.Join(dir, name))
			sources = append(sources, source)
			asks = asks || bytes.Contains(source, []byte(".Getenv(")) || bytes.Contains(source, []byte(".LookupEnv("))
		}
	}
	return sources, asks
}
