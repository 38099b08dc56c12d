package backend

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Shebang returns the words after #! in a script's first line, or nil for any other file.
func Shebang(path string) []string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // opening a FIFO would block
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	var head [256]byte // as much as Linux reads
	n, _ := f.Read(head[:])
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	if rest, ok := strings.CutPrefix(line, "#!"); ok {
		return strings.Fields(rest)
	}
	return nil
}

// Interpreters returns the programs that the kernel loads for a script without a further call: the one in its first
// line, and the next if that is a script too. locate says where a name leads for the caller.
func Interpreters(path string, locate func(string) fspath.Route) (routes []fspath.Route) {
	const most = 5 // as many as Linux follows
	for len(routes) < most {
		words := Shebang(path)
		if len(words) == 0 {
			break
		}
		route := locate(words[0])
		if route.Path == "" {
			break
		}
		routes, path = append(routes, route), route.Path
	}
	return routes
}

// EnvInterpreter returns NAME for a script that starts with #!/usr/bin/env NAME, and else "".
func EnvInterpreter(path string) string {
	words := Shebang(path)
	if len(words) == 0 || filepath.Base(words[0]) != "env" {
		return ""
	}
	for _, word := range words[1:] {
		if !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}
