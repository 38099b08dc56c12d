package snapshot

import (
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// maxScript bounds the scripts that are searched for the names of other files.
const maxScript = 256 << 10

// A Finder lists the programs and files that commands name. It prefers listing too much, which at worst makes an
// image anew, to missing something that changes the data.
type Finder struct {
	// Dir is where the commands run, Path their PATH, and Repo the directory of the user's own scripts.
	Dir, Path, Repo string
	// Written are the directories that the run itself writes to. Nothing in them is listed.
	Written []string
	// Found is the set of paths so far.
	Found map[string]bool

	searched map[string]bool
}

// Add takes the expanded words of one command.
func (f *Finder) Add(words []string) {
	if f.Found == nil {
		f.Found, f.searched = map[string]bool{}, map[string]bool{}
	}
	for _, word := range words {
		f.addWord(word)
		f.addText(word)
	}
}

// addText takes what may be shell code, or an option such as --file=seed.sql.
func (f *Finder) addText(text string) {
	separates := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("\"'`;&|<>()=,!@", c) }
	for _, word := range strings.FieldsFunc(text, separates) {
		f.addWord(word)
	}
}

func (f *Finder) addWord(word string) {
	if word == "" || f.searched[word] {
		return
	}
	f.searched[word] = true
	hasSlash := strings.ContainsAny(word, "/"+string(filepath.Separator))
	if program, err := fspath.LookPath(word, f.stablePath(), f.Dir); err == nil {
		f.addFile(program)
	}
	path := filepath.Clean(fspath.Abs(f.Dir, word))
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.Mode().IsRegular() && (info.Size() > 0 || fspath.Within(path, f.Repo)): // those of /proc have no size
		f.addFile(path)
	// A bare word such as "test" is seldom meant as a directory, and "." would be all of the repo.
	case info.IsDir() && hasSlash && fspath.Below(path, f.Repo) && !fspath.Within(f.Dir, path):
		if !f.isWritten(path) && !fspath.AboveAny(path, f.Written) {
			f.Found[path] = true
		}
	}
}

func (f *Finder) isWritten(path string) bool { return fspath.WithinAny(path, f.Written) }

// stablePath leaves out the directories in which init may put programs, so that a word means the same before and after.
func (f *Finder) stablePath() string {
	var dirs []string
	for _, dir := range filepath.SplitList(f.Path) {
		if !f.isWritten(dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// addFile also adds what a shell script of the repo names, and the interpreter of any other script there.
func (f *Finder) addFile(path string) {
	path = filepath.Clean(path)
	if f.Found[path] || f.isWritten(path) {
		return
	}
	f.Found[path] = true
	if info, err := os.Stat(path); err != nil || info.Size() > maxScript || !fspath.Within(path, f.Repo) {
		return
	}
	data, _ := os.ReadFile(path) // the command cannot read it either
	first, _, _ := strings.Cut(string(data), "\n")
	interpreter, isScript := strings.CutPrefix(first, "#!")
	if filepath.Ext(path) == ".sh" || isScript && strings.Contains(interpreter, "sh") {
		f.addText(string(data))
	} else if isScript {
		f.addText(interpreter)
	}
}
