package gowrapper

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// recipesOf maps each task runner to the files that it reads without being told.
var recipesOf = map[string][]string{
	"make": {"GNUmakefile", "makefile", "Makefile"}, "MAKE": {"GNUmakefile", "makefile", "Makefile"},
	"task": {"Taskfile.yml", "Taskfile.yaml"}, "just": {"justfile", "Justfile"},
	"mage": {"magefile.go", "magefiles/magefile.go"},
	"npm":  {"package.json"}, "pnpm": {"package.json"}, "yarn": {"package.json"},
}

var scriptExtensions = []string{".mk", ".sh", ".bash", ".env", ".cmd", ".bat", ".ps1"}

// These bound the delay of readScripts.
const maxLookups, maxScriptSize = 200, 1 << 18

// readScripts returns the words of a command, followed by the recipes and scripts that they name, and those that these
// name. It goes by the text alone, so it misses a name that is computed.
func readScripts(args []string, dir string) string {
	texts, seen := []string{strings.Join(args, " ")}, map[string]bool{}
	for i := 0; i < len(texts); i++ {
		for _, name := range namedFiles(texts[i]) {
			if seen[name] || len(seen) == maxLookups {
				continue
			}
			seen[name] = true
			path := fspath.Abs(dir, name)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxScriptSize {
				data, _ := os.ReadFile(path) // the suite cannot read it either
				texts = append(texts, string(data))
			}
		}
	}
	return strings.Join(texts, "\n")
}

func namedFiles(text string) (names []string) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"';&|(){}<>=,@`", r) })
	dirs := []string{"."}
	for i, word := range words {
		var previous string
		if i > 0 {
			previous = words[i-1]
		}
		switch {
		case previous == "-C" || previous == "cd":
			dirs = append(dirs, word)
		case previous == "-f" || previous == "include" || strings.HasPrefix(word, "./") ||
			slices.Contains(scriptExtensions, filepath.Ext(word)):
			names = append(names, word)
		}
	}
	for _, word := range words {
		for _, recipe := range recipesOf[filepath.Base(word)] {
			for _, dir := range dirs {
				names = append(names, filepath.Join(dir, recipe))
			}
		}
	}
	return names
}
