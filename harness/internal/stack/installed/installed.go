// Package installed finds the programs of a software package, also where its installer has left them off PATH.
package installed

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// systemDirs are where Debian, Fedora and Homebrew put programs. An ordinary user's PATH often lacks some.
var systemDirs = []string{
	"/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin",
	"/opt/homebrew/bin", "/opt/homebrew/sbin", "/home/linuxbrew/.linuxbrew/bin", "/home/linuxbrew/.linuxbrew/sbin",
}

// condaRoots are where conda, mamba and micromamba keep their environments by default.
var condaRoots = []string{
	"~/miniforge3", "~/miniconda3", "~/anaconda3", "~/.conda", "~/micromamba", "~/.local/share/mamba", "/opt/conda",
}

// An Install is one copy of a package.
type Install struct {
	// Programs has the path of each program that was asked for.
	Programs []string
	// Dir is where the search found the first program, or a link to it.
	Dir string
}

// Names splits a program such as "redis-server|valkey-server" into the names that it may have.
func Names(program string) []string { return strings.Split(program, "|") }

// Find returns the first install that has all the programs. It looks on the caller's PATH, then in the directories
// that match the patterns, and then where package managers put programs.
func Find(programs, patterns []string) (Install, error) {
	missing := programs[0]
	for _, pattern := range searchOrder(patterns) {
		for _, dir := range pattern.dirs() {
			first, ok := lookIn(programs[0], dir)
			if !ok {
				continue
			}
			install, lacks := complete(programs, first)
			if lacks == "" {
				return install, nil
			}
			missing = lacks
		}
	}
	return Install{}, fmt.Errorf("%s is not installed", strings.Join(Names(missing), " or "))
}

// complete finds all the programs in the install that first belongs to, or else names one that it lacks.
func complete(programs []string, first string) (_ Install, lacks string) {
	// The directory that a link leads to comes first. It has the other programs of the same version, and it has the
	// real program where the link is to a wrapper that starts the machine's own service.
	dir, target := filepath.Dir(first), filepath.Dir(fspath.Resolve(first))
	install := Install{Dir: dir}
	for _, program := range programs {
		path, ok := lookIn(program, target, dir, filepath.Join(target, "../bin"), filepath.Join(dir, "../bin"))
		if !ok {
			return Install{}, program
		}
		install.Programs = append(install.Programs, path)
	}
	return install, ""
}

func lookIn(program string, dirs ...string) (path string, ok bool) {
	for _, dir := range dirs {
		for _, name := range Names(program) {
			if path, err := fspath.LookPath(filepath.Join(dir, name), "", dir); err == nil {
				return path, true
			}
		}
	}
	return "", false
}

// A place is the directory top, or with a pattern, the directories below top that match it.
type place struct{ top, pattern string }

func searchOrder(patterns []string) (places []place) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		places = append(places, place{top: dir})
	}
	if active := os.Getenv("CONDA_PREFIX"); active != "" {
		places = append(places, place{top: filepath.Join(active, "bin")})
	}
	for _, pattern := range slices.Concat(patterns, systemDirs) {
		top := pattern
		for strings.Contains(top, "*") {
			top = filepath.Dir(top)
		}
		places = append(places, place{top, strings.TrimPrefix(filepath.ToSlash(pattern[len(top):]), "/")})
	}
	for _, root := range append([]string{os.Getenv("MAMBA_ROOT_PREFIX")}, condaRoots...) {
		root = fspath.Tilde(root, fspath.Home())
		places = append(places, place{top: filepath.Join(root, "bin")}, place{root, "envs/*/bin"})
	}
	// A relative directory would make the result depend on where the caller is.
	return slices.DeleteFunc(places, func(p place) bool { return !filepath.IsAbs(p.top) })
}

// dirs lists the directories of a place, the highest version first.
func (p place) dirs() (dirs []string) {
	if p.pattern == "" {
		return []string{p.top}
	}
	matches, _ := fs.Glob(os.DirFS(p.top), p.pattern) // a bad pattern matches nothing
	slices.SortStableFunc(matches, func(a, b string) int { return cmp.Compare(version(b), version(a)) })
	for _, match := range matches {
		dirs = append(dirs, filepath.Join(p.top, match))
	}
	return dirs
}

var number = lazy.Regexp(`\d+`)

// version is the first number in a path, or 0.
func version(path string) int {
	n, _ := strconv.Atoi(number().FindString(path))
	return n
}
