// Package preload holds the askers of guard level hook for Python and Node, and makes those runtimes load them.
//
// The askers are copied into the cell. PYTHONPATH and NODE_OPTIONS name them, and every process inherits those. Where a
// test has chosen another environment, or Python is told to ignore them, [Command] adds what is needed.
//
// Of this repository it may import only lazy.
package preload

import (
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

//go:embed python/*.py python/scratchkit_asker/*.py node/*.cjs
var askers embed.FS

// Dir is the directory of a cell that holds the askers. They find the judge's address from their own place.
func Dir(cell string) string { return filepath.Join(cell, "preload") }

// A language describes a runtime that has an asker.
type language struct {
	// source is the asker's directory among the embedded files, and target is its directory below Dir.
	source, target string
	// programs matches the names of its interpreter and its usual runners.
	programs func(name string) bool
	// variable is an environment variable that holds a list with this separator. entry returns the element that loads
	// the asker in dir.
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

// Install copies the askers into a cell, and adds them to the cell's environment.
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

// addedPrefix starts the name of an environment variable that tells the asker to remove its own entry from PYTHONPATH
// or NODE_OPTIONS again.
const addedPrefix = "SCRATCHKIT_ADDED_"

// Command returns the arguments and the environment with which the program at path loads an asker. They stay as they
// are if it does so already, or if it is not Python or Node.
func Command(cell, path string, args, env []string) (newArgs, newEnv []string) {
	names := programNames(path, args)
	for _, l := range languages {
		if !slices.ContainsFunc(names, l.programs) {
			continue
		}
		var value string
		sets := func(entry string) bool { return strings.HasPrefix(entry, l.variable+"=") }
		if i := slices.IndexFunc(env, sets); i >= 0 {
			value = env[i][len(l.variable)+1:]
		}
		if wanted := l.withAsker(cell, value); wanted != value {
			env = append(slices.DeleteFunc(slices.Clone(env), sets), l.variable+"="+wanted, addedPrefix+l.variable+"=1")
		}
	}
	if interpreterName().MatchString(names[0]) {
		args = withLauncher(filepath.Join(Dir(cell), "python", "launch.py"), args)
	}
	return args, env
}

// Follows reports whether all that the program at path does goes through an asker, once [Command] has prepared it.
// That holds for Python, Node and their scripts. It does not hold for a shell, whatever that starts.
func Follows(path string) bool {
	words := interpreterLine(path)
	if len(words) == 0 {
		words = []string{path}
	} else if filepath.Base(words[0]) == "env" {
		words = words[1:]
		if len(words) > 0 && words[0] == "-S" {
			words = words[1:]
		}
	}
	if len(words) == 0 {
		return false
	}
	name := filepath.Base(words[0])
	if interpreterName().MatchString(name) {
		return slices.Equal(withLauncher("", words), words) // no launcher can be put into a #! line
	}
	return name == "node" || name == "nodejs"
}

// programNames returns the name of a program, and then the words that may name what it runs.
func programNames(path string, args []string) []string {
	words := []string{path}
	if slices.Contains([]string{"sh", "dash", "bash", "zsh", "env"}, filepath.Base(path)) {
		separates := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) }
		words = append(words, strings.FieldsFunc(strings.Join(args, " "), separates)...)
	} else {
		words = append(words, interpreterLine(path)...)
	}
	for i, word := range words {
		words[i] = filepath.Base(word)
	}
	return words
}

// interpreterLine returns the words after the #! of a script.
func interpreterLine(path string) []string {
	f, err := os.Open(path)
	if err != nil {
		return nil // no interpreter could read it either
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 256))
	line, _, _ := strings.Cut(string(head), "\n")
	if line, isScript := strings.CutPrefix(line, "#!"); isScript {
		return strings.Fields(line)
	}
	return nil
}

// withLauncher puts the launcher after Python's options, if one of them keeps it from importing sitecustomize.
func withLauncher(launcher string, args []string) []string {
	if len(args) == 0 {
		return args
	}
	options, rest, needed := slices.Clone(args[:1]), args[1:], false
	for len(rest) > 0 && len(rest[0]) > 1 && rest[0][0] == '-' {
		word := rest[0]
		rest = rest[1:]
		if word == "--" {
			break
		}
		// Letters may be joined, as in -IBc. The rest of the word, or else the next word, is the value of these four.
		letters, valued := word, ""
		if at := strings.IndexAny(word, "cmWX"); at > 0 && word[1] != '-' {
			letters, valued = word[:at], word[at:]
		}
		needed = needed || word[1] != '-' && strings.ContainsAny(letters, "IES")
		if valued != "" && (valued[0] == 'c' || valued[0] == 'm') {
			if letters != "-" {
				options = append(options, letters)
			}
			if len(valued) > 1 {
				rest = slices.Concat([]string{valued[1:]}, rest)
			}
			rest = slices.Concat([]string{"-" + valued[:1]}, rest)
			break
		}
		options = append(options, word)
		if (len(valued) == 1 || word == "--check-hash-based-pycs") && len(rest) > 0 {
			options, rest = append(options, rest[0]), rest[1:]
		}
	}
	if !needed {
		return args
	}
	return slices.Concat(options, []string{launcher}, rest)
}
