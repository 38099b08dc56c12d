package overlay

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// rawPrefix starts the name of a function's copy without the hook, which the asker calls.
const rawPrefix = "scratchkitRaw_"

// hookedFiles returns the text of every changed or added file, by its name below GOROOT/src.
func (t Toolchain) hookedFiles() (map[string][]byte, error) {
	system, files := systems[t.GOOS], map[string][]byte{}
	for name, source := range system.added {
		text, err := askerSources.ReadFile("asker/" + source)
		if err != nil {
			return nil, err
		}
		files[name] = text
	}
	found := map[hook]bool{}
	for _, pkg := range system.packages() {
		if err := t.hookPackage(pkg, files, found); err != nil {
			return nil, err
		}
	}
	var missing []string
	minor := t.minorVersion()
	for _, h := range system.hooks {
		if !found[h] && h.since <= minor {
			missing = append(missing, h.pkg+"."+h.function)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the toolchain in %s lacks %s, so it cannot be hooked", t.GOROOT,
			strings.Join(missing, ", "))
	}
	return files, nil
}

// minorVersion is 26 for Go 1.26. A toolchain that does not say is taken for the newest.
func (t Toolchain) minorVersion() (minor int) {
	version, _ := os.ReadFile(filepath.Join(t.GOROOT, "VERSION"))
	if _, err := fmt.Sscanf(string(version), "go1.%d", &minor); err != nil {
		return math.MaxInt
	}
	return minor
}

// hookPackage adds the changed files of one package to files, and the hooks that it has placed to found.
func (t Toolchain) hookPackage(pkg string, files map[string][]byte, found map[hook]bool) error {
	dir := filepath.Join(t.GOROOT, "src", pkg)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	hooks := slices.DeleteFunc(slices.Clone(systems[t.GOOS].hooks), func(h hook) bool { return h.pkg != pkg })
	// Enable cgo, because it only adds to the files that must be hooked.
	target := build.Context{GOOS: t.GOOS, GOARCH: t.GOARCH, Compiler: "gc", CgoEnabled: true}
	for _, entry := range entries {
		if !isSource(entry.Name()) {
			continue
		}
		if built, err := target.MatchFile(dir, entry.Name()); err != nil {
			return err
		} else if !built {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		changed, err := hookFile(text, hooks, found)
		if err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(dir, entry.Name()), err)
		}
		if changed != nil {
			files[pkg+"/"+entry.Name()] = changed
		}
	}
	return nil
}

// hookFile returns nil if the file has none of the functions.
func hookFile(text []byte, hooks []hook, found map[hook]bool) ([]byte, error) {
	mentions := func(h hook) bool {
		return bytes.Contains(text, []byte(" "+h.function[strings.IndexByte(h.function, '.')+1:]+"("))
	}
	if !slices.ContainsFunc(hooks, mentions) {
		return nil, nil
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	offset := func(at token.Pos) int { return int(at - file.FileStart) }
	var changed, copies []byte
	var done int
	for _, declaration := range file.Decls {
		f, isFunc := declaration.(*ast.FuncDecl)
		if !isFunc || f.Body == nil {
			continue
		}
		i := slices.IndexFunc(hooks, func(h hook) bool { return h.function == nameOf(f) })
		if i < 0 {
			continue
		}
		statement, err := hooks[i].statementFor(f)
		if err != nil {
			return nil, err
		}
		top := offset(f.Body.Lbrace) + 1
		changed = fmt.Appendf(changed, "%s %s;", text[done:top], statement)
		done, found[hooks[i]] = top, true
		if hooks[i].raw {
			copies = fmt.Appendf(copies, "\nfunc %s%s\n", rawPrefix, text[offset(f.Name.Pos()):offset(f.End())])
		}
	}
	if changed == nil {
		return nil, nil
	}
	return slices.Concat(changed, text[done:], copies), nil
}

// nameOf returns TYPE.NAME for a method.
func nameOf(f *ast.FuncDecl) string {
	if f.Recv != nil {
		for node := range ast.Preorder(f.Recv.List[0].Type) {
			if receiver, ok := node.(*ast.Ident); ok {
				return receiver.Name + "." + f.Name.Name
			}
		}
	}
	return f.Name.Name
}

// statementFor fills in the names that this version of Go gives to the function's parameters and results.
func (h hook) statementFor(f *ast.FuncDecl) (string, error) {
	names := map[string]string{}
	note := func(prefix string, first int, fields *ast.FieldList) {
		if fields == nil {
			return
		}
		for _, field := range fields.List {
			for _, name := range field.Names {
				names[prefix+strconv.Itoa(first)] = name.Name
				first++
			}
		}
	}
	note("", 0, f.Recv)
	note("", 1, f.Type.Params)
	note("r", 1, f.Type.Results)
	var err error
	statement := os.Expand(h.statement, func(key string) string {
		if names[key] == "" || names[key] == "_" {
			err = fmt.Errorf("%s.%s has other parameters or results than expected", h.pkg, h.function)
		}
		return names[key]
	})
	return statement, err
}

// Changes reports whether a pattern of go's import paths, such as std or net/..., matches a package that has hooks.
func Changes(goos, pattern string) bool {
	if pattern == "all" || pattern == "std" {
		return true
	}
	// x/... also matches x.
	stem, below := strings.CutSuffix(pattern, "/...")
	expression := strings.ReplaceAll(regexp.QuoteMeta(stem), `\.\.\.`, ".*")
	if below {
		expression += "(/.*)?"
	}
	paths, err := regexp.Compile("^" + expression + "$") // go matches nothing with a pattern that is not UTF-8
	return err == nil && slices.ContainsFunc(systems[goos].packages(), paths.MatchString)
}
