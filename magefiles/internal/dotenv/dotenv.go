// Package dotenv reads files of NAME=value lines. Of this repository it imports only internal/yamltree.
package dotenv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// Read returns the variables of a file, with values in the syntax of the key `env`.
//
// The library expands a variable only from the lines above it, and to nothing if it is unknown. The run must expand it
// instead, so that the stack's addresses can be used and an unknown name is an error. So each dollar is first replaced
// by a reference to a marker. The library expands that reference exactly where the file means a variable, and leaves
// it in single quotes and after a backslash.
func Read(path string) (map[string]string, error) {
	const dollar, reference, marker = "SCRATCH_DOLLAR", "${SCRATCH_DOLLAR}", "\x00"
	data, err := yamltree.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text := yamltree.Text(data) + "\n"
	if strings.Contains(text, marker) {
		return nil, fmt.Errorf("%s holds a zero byte; save it as UTF-8", path)
	}
	vars, err := godotenv.Unmarshal(dollar + "=" + marker + "\n" + strings.ReplaceAll(text, "$", reference))
	if err != nil { // The library's error quotes the rest of the file, which may hold secrets.
		return nil, fmt.Errorf("%s:%d: want NAME=value, with any quote closed", path, firstBadLine(text))
	}
	delete(vars, dollar)
	restore := strings.NewReplacer(marker, "$", reference, "$$")
	for name, value := range vars {
		vars[name] = restore.Replace(value)
	}
	return vars, nil
}

// firstBadLine returns the line that starts the first entry which cannot be parsed.
func firstBadLine(text string) int {
	const longestEntry = 200 // lines
	lines, start := slices.Collect(strings.Lines(text)), 0
	for end := 1; end <= min(len(lines), start+longestEntry); end++ {
		if _, err := godotenv.Unmarshal(strings.Join(lines[start:end], "")); err == nil {
			start = end
		}
	}
	return start + 1
}
