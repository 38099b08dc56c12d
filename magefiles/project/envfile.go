package project

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/joho/godotenv"

	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// envFiles reads the key env_file and the files that it names. A later file wins over an earlier one.
func envFiles(to *map[string]string) shape {
	var names []string
	return texts(&names).then(func(at place, n *yamltree.Node) {
		*to = map[string]string{}
		for i, name := range names {
			if !filepath.IsAbs(name) {
				name = filepath.Join(at.p.Dir, name)
			}
			vars, err := at.p.envFile(name)
			maps.Copy(*to, vars)
			if err != nil && n.Kind == yamltree.List {
				at.down(strconv.Itoa(i)).invalid(n.Items[i], "%w", err)
			} else if err != nil {
				at.invalid(n, "%w", err)
			}
		}
	})
}

// envFile returns the variables of a dotenv file. A project reads each file once, when it is loaded.
func (p *Project) envFile(path string) (map[string]string, error) {
	if p.envFiles[path] == nil {
		p.envFiles[path] = sync.OnceValues(func() (map[string]string, error) { return readEnvFile(path) })
	}
	return p.envFiles[path]()
}

// readEnvFile returns values in the syntax of `env`.
//
// The library expands a variable only from the lines above it, and to nothing if it is unknown. The run must expand it
// instead, so that the stack's addresses can be used and an unknown name is an error. So each dollar is first replaced
// by a reference to a marker. The library expands that reference exactly where the file means a variable, and leaves
// it in single quotes and after a backslash.
func readEnvFile(path string) (map[string]string, error) {
	const dollar, reference, marker = "SCRATCH_DOLLAR", "${SCRATCH_DOLLAR}", "\x00"
	data, err := yamltree.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(string(data), "\uFEFF") + "\n"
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

// yieldToCaller removes the defaults of the variables that `pass` takes from the caller, if the caller has them.
func yieldToCaller(defaults map[string]string, pass []string) {
	for _, name := range pass {
		if _, isSet := os.LookupEnv(name); isSet {
			delete(defaults, name)
		}
	}
}
