package gotest

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// module is a Go module, or another directory of packages. Dir is free of links.
type module struct{ Path, Dir string }

// moduleTop is the directory of the module, else of the workspace, that holds dir, or "".
func moduleTop(dir string) string {
	return cmp.Or(fspath.Upward(dir, "go.mod"), fspath.Upward(dir, "go.work"))
}

// readModules returns the main modules, and the directories that replace others.
// What cannot be read is left for go to report.
func readModules(gomod, gowork string) (main, replacements []module) {
	replace := func(file string, lines []*modfile.Replace) {
		for _, r := range lines {
			if r.New.Version == "" {
				dir := fspath.Resolve(fspath.Abs(filepath.Dir(file), r.New.Path))
				replacements = append(replacements, module{r.Old.Path, dir})
			}
		}
	}
	files := []string{gomod}
	if data, err := os.ReadFile(gowork); err == nil {
		if work, err := modfile.ParseWork(gowork, data, nil); err == nil {
			files = nil
			for _, use := range work.Use {
				files = append(files, fspath.Abs(fspath.Abs(filepath.Dir(gowork), use.Path), "go.mod"))
			}
			replace(gowork, work.Replace)
		}
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil || len(data) == 0 {
			continue
		}
		dir, _ := filepath.Split(file)
		dir = fspath.Resolve(dir)
		main = append(main, module{modfile.ModulePath(data), dir})
		replace(filepath.Join(dir, "go.mod"), replacementsIn(data))
	}
	return main, replacements
}

// replacementsIn reads the syntax alone, so that a directive from a newer Go does no harm.
func replacementsIn(gomod []byte) (found []*modfile.Replace) {
	parsed, err := modfile.ParseLax("go.mod", gomod, nil)
	if err != nil {
		return nil
	}
	var text strings.Builder
	for _, statement := range parsed.Syntax.Stmt {
		switch s := statement.(type) {
		case *modfile.Line:
			if s.Token[0] == "replace" {
				text.WriteString(strings.Join(s.Token, " ") + "\n")
			}
		case *modfile.LineBlock:
			for i := 0; s.Token[0] == "replace" && i < len(s.Line); i++ {
				text.WriteString("replace " + strings.Join(s.Line[i].Token, " ") + "\n")
			}
		}
	}
	anyVersion := func(_, version string) (string, error) { return version, nil }
	if parsed, err = modfile.Parse("go.mod", []byte(text.String()), anyVersion); err != nil {
		return nil
	}
	return parsed.Replace
}

// locate returns the import path of the package in dir, and the module that holds it.
func locate(modules []module, dir string) (importPath string, holder module) {
	for _, m := range modules {
		if fspath.Within(dir, m.Dir) && len(m.Dir) > len(holder.Dir) {
			holder = m
		}
	}
	if holder.Dir == "" {
		return filepath.ToSlash(dir), module{Dir: dir}
	}
	rel, _ := filepath.Rel(holder.Dir, dir)
	if holder.Path == "std" {
		return filepath.ToSlash(rel), holder
	}
	importPath = path.Join(holder.Path, filepath.ToSlash(rel))
	if name, rest, cached := strings.Cut(importPath, "@"); cached {
		_, rest, _ = strings.Cut(rest, "/")
		importPath = path.Join(name, rest)
	}
	return importPath, holder
}

// matches reports whether a go pattern, given from repo, covers a package.
func matches(pattern, repo, dir, importPath string) bool {
	subject := importPath
	if modfile.IsDirectoryPath(pattern) {
		folder, _, _ := strings.Cut(filepath.ToSlash(pattern), "...")
		wildcard := pattern[len(folder):]
		if wildcard != "" {
			cut := strings.LastIndexByte(folder, '/')
			folder, wildcard = folder[:cut], pattern[cut:]
		}
		rest, within := strings.CutPrefix(dir, fspath.Resolve(fspath.Abs(repo, folder)))
		if !within {
			return false
		}
		pattern, subject = filepath.ToSlash(wildcard), filepath.ToSlash(rest)
	}
	expression := regexp.QuoteMeta(pattern)
	if start, ok := strings.CutSuffix(expression, `/\.\.\.`); ok {
		expression = start + "(/.*)?"
	}
	matched, _ := regexp.MatchString("^"+strings.ReplaceAll(expression, `\.\.\.`, ".*")+"$", subject)
	return matched || pattern == "all"
}
