package backend

import (
	"os"
	"path/filepath"
	"strings"
)

// Shebang returns the words after #! in a script's first line, or nil for any other file.
func Shebang(path string) []string {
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
