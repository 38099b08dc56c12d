package toolchain

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// managers are the version managers that put shims on PATH. `NAME which PROGRAM` prints the program that a shim runs.
var managers = []string{"rustup", "pyenv", "nodenv", "goenv", "jenv", "asdf", "mise", "volta"}

// managerOf returns the manager that program is a shim of, or "".
func managerOf(program string) string {
	dir, target := filepath.Dir(program), fspath.Resolve(program)
	var script string
	if filepath.Base(dir) == "shims" {
		if text, _ := readStart(program); strings.HasPrefix(text, "#!") {
			script = text
		}
	}
	for _, name := range managers {
		// Either the shim is the manager under another name, or a script that calls it.
		for _, folder := range []string{filepath.Dir(target), dir} {
			manager, err := fspath.LookPath(filepath.Join(folder, name), "", "")
			if err == nil && (sameFile(manager, program) || filepath.Base(target) == name+"-shim") {
				return manager
			}
		}
		if manager := calledBy(script, name, filepath.Dir(dir)); manager != "" {
			return manager
		}
	}
	return ""
}

// calledBy finds the manager in a shim's line `exec "/path/to/NAME" exec ...`.
func calledBy(script, name, top string) string {
	for line := range strings.Lines(script) {
		rest, isExec := strings.CutPrefix(strings.TrimSpace(line), "exec ")
		word, _, found := strings.Cut(rest, " exec ")
		if word = strings.Trim(word, `"'`); !isExec || !found || filepath.Base(word) != name {
			continue
		}
		path := os.Getenv("PATH") + string(filepath.ListSeparator) + filepath.Join(top, "bin")
		for _, spelling := range []string{word, name} {
			if manager, err := fspath.LookPath(spelling, path, top); err == nil {
				return manager
			}
		}
	}
	return ""
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// readStart returns the start of a regular file.
func readStart(path string) (string, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 64<<10))
	return string(text), err == nil
}

// managerPrefixes start the names of the variables that configure a version manager for Go, or choose its version.
var managerPrefixes = []string{"ASDF_", "MISE_", "__MISE_", "RTX_", "GOENV_", "PROTO_", "AQUA_", "VFOX_", "HERMIT_"}

// ShimVariables names the variables that a shim for go needs from the caller to choose the same version as it does in
// the caller's shell. Those that the caller has not set must stay unset.
func ShimVariables() []string {
	names := []string{
		"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		// A token, such as MISE_GITHUB_TOKEN, serves only to download.
		if slices.ContainsFunc(managerPrefixes, hasPrefix) && !strings.HasSuffix(name, "_TOKEN") {
			names = append(names, name)
		}
	}
	return names
}
