package builddir

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

var (
	// notSources are directories that installs and test runners fill. Hidden directories are left out too.
	notSources = []string{"node_modules", "__pycache__", "test-results", "playwright-report"}
	// recipes are the patterns of files that say what a build makes.
	recipes = []string{
		"[Mm]akefile*", "GNUmakefile", "*.mk", "CMakeLists.txt", "*.cmake", "meson.build", "*.ninja", "[Jj]ustfile",
		"Taskfile.y*ml", "magefile.go", "go.mod", "go.work", "Cargo.toml", "package.json", "tsconfig*.json",
		"*.config.*", "pyproject.toml", "setup.py", "pom.xml", "*.gradle*", "*.csproj", "build.*", "*.sh",
	}
)

// A stamp changes when a file is written.
type stamp struct {
	Size     int64 `json:"s,omitempty"`
	Modified int64 `json:"m,omitempty"`
	IsDir    bool  `json:"d,omitempty"`
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{Size: info.Size(), Modified: info.ModTime().UnixNano(), IsDir: info.IsDir()}
}

// sources maps absolute paths to their stamps.
type sources map[string]stamp

// listSources leaves out the base that holds output, which may lie among the sources.
func listSources(dirs []string, output string) sources {
	found := sources{}
	for i, dir := range dirs {
		if fspath.WithinAny(dir, dirs[:i]) {
			continue
		}
		_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return nil //nolint:nilerr // the build cannot read it either
			}
			ignored := strings.HasPrefix(info.Name(), ".") || slices.Contains(notSources, info.Name())
			if info.IsDir() && path != dir && (ignored || fspath.Within(output, path)) {
				return filepath.SkipDir
			}
			found[strings.ToValidUTF8(path, "?")] = stampOf(info) // as JSON must have it
			return nil
		})
	}
	return found
}

func (s sources) newest() (newest int64) {
	for _, stamp := range s {
		newest = max(newest, stamp.Modified)
	}
	return newest
}

// A change is what has happened since the last build.
type change struct {
	// what is "" if nothing has changed that the build can have seen.
	what string
	// structural is set if the build is likely to make other files than it did.
	structural bool
}

// explain says why a file may be left over.
func (c change) explain(untouched string) string {
	if c.what == "" {
		return "the build did not write " + untouched
	}
	return "the build did not write " + untouched + ", and " + c.what
}

func (s sources) since(last sources, command []string) (c change) {
	for _, path := range slices.Sorted(maps.Keys(last)) {
		now, exists := s[path]
		switch {
		case !exists:
			return change{what: path + " is gone", structural: true}
		case now == last[path] || now.IsDir:
		case isRecipe(filepath.Base(path), command):
			return change{what: path + " has changed", structural: true}
		case c.what == "" && !isUnread(path):
			c.what = path + " has changed"
		}
	}
	for path := range s {
		if _, known := last[path]; !known && c.what == "" {
			c.what = path + " is new"
		}
	}
	return c
}

func isRecipe(name string, command []string) bool {
	return slices.ContainsFunc(command, func(word string) bool { return filepath.Base(word) == name }) ||
		matchesAny(name, recipes)
}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name) // the patterns are valid
		return matched
	})
}
