// Package preload holds the askers of guard level hook for Python and Node, and makes those runtimes load them.
//
// The askers are copied into the cell. PYTHONPATH and NODE_OPTIONS name them, and every process inherits those. Where
// a test has chosen other variables, or Python is told to ignore them, [Command] adds what is needed.
package preload

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

//go:embed python/*.py python/scratchkit_asker/*.py node/*.cjs
var askers embed.FS

// Dir is the directory of a cell that holds the askers. They find the judge's address from their own place.
func Dir(cell string) string { return filepath.Join(cell, "preload") }

// A language is one that has an asker.
type language struct {
	// source is the directory in askers, and target that below Dir.
	source, target string
	// programs matches the names of its interpreter and its usual runners.
	programs func(name string) bool
	// variable is a list with this separator, and entry returns the part of it that loads the asker in dir.
	variable, separator string
	entry               func(dir string) string
}

var (
	interpreterName = lazy.Regexp(`^[Pp]ython(3(\.\d+t?)?)?$`)
	pytestName      = lazy.Regexp(`^py\.?test(-3)?$`)
	nodeName        = lazy.Regexp(`^(node|nodejs|npm|npx)$`)
	quoted          = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

var languages = []language{{
	source: "python", target: "python", variable: "PYTHONPATH", separator: ":",
	programs: func(name string) bool { return interpreterName().MatchString(name) || pytestName().MatchString(name) },
	entry:    func(dir string) string { return dir },
}, {
	// Coverage reports leave out what is below node_modules.
	source: "node", target: "node_modules/scratchkit", variable: "NODE_OPTIONS", separator: " ",
	programs: func(name string) bool { return nodeName().MatchString(name) },
	entry:    func(dir string) string { return `--require="` + quoted.Replace(dir) + `/index.cjs"` },
}}

// Knows reports whether a runner's program will load an asker on this system.
func Knows(program string) bool {
	for _, l := range languages {
		if l.programs(filepath.Base(program)) {
			return runtime.GOOS == "linux" || runtime.GOOS == "darwin"
		}
	}
	return false
}

// Install copies the askers into a cell, and adds them to its variables.
func Install(cell string, vars map[string]string) (err error) {
	for _, l := range languages {
		files, subErr := fs.Sub(askers, l.source)
		err = errors.Join(err, subErr, os.CopyFS(filepath.Join(Dir(cell), l.target), files))
		vars[l.variable] = l.withAsker(cell, vars[l.variable])
	}
	return err
}

// withAsker returns a value of the language's variable that loads the asker before anything else.
func (l language) withAsker(cell, value string) string {
	entry := l.entry(filepath.Join(Dir(cell), l.target))
	if value == "" || value == entry {
		return entry
	}
	return entry + l.separator + strings.TrimPrefix(value, entry+l.separator)
}
