// Package installed finds the programs of a software package, also where its installer has left them off PATH,
// and tells their version. On request it installs a package from conda-forge.
//
// It may import command and the packages in files and sandbox, and none that runs a stack.
package installed

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"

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

// A Package says how to recognise the installs of some software. harness.Software explains the fields.
type Package struct {
	Programs, Dirs, Conda        []string
	VersionArgs                  []string
	VersionFiles, VersionPattern string
	HasLookalike                 bool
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

// Find returns the first install whose version starts with the numbers in version, which may be empty.
func (p Package) Find(version string) (Install, error) {
	installs, missing := p.All()
	var others []string
	for _, install := range installs {
		if version == "" && !p.HasLookalike {
			return install, nil
		}
		found := p.Version(install)
		if found != "" && (version == "" || strings.HasPrefix(found+".", version+".")) {
			return install, nil
		} else if found != "" && !slices.Contains(others, found) {
			others = append(others, found)
		}
	}
	if len(installs) > 0 {
		missing = p.Programs[0]
	}
	name := strings.TrimSpace(strings.Join(Names(missing), " or ") + " " + version)
	if len(others) > 0 {
		return Install{}, fmt.Errorf("%s is not installed, only %s", name, strings.Join(others, " and "))
	}
	return Install{}, fmt.Errorf("%s is not installed", name)
}

// All lists the installs that have all the programs: those on the caller's PATH, then those in Dirs, and then those
// where package managers put programs. missing names a program to ask for if there is none.
func (p Package) All() (installs []Install, missing string) {
	missing = p.Programs[0]
	seen := map[string]bool{}
	for _, place := range searchOrder(p.Dirs) {
		for _, dir := range place.dirs() {
			first, ok := lookIn(p.Programs[0], dir)
			if !ok {
				continue
			}
			if install, lacks := complete(p.Programs, first); lacks != "" {
				missing = lacks
			} else if server := fspath.Resolve(install.Programs[0]); !seen[server] {
				seen[server], installs = true, append(installs, install)
			}
		}
	}
	return installs, missing
}

// Version returns the version of an install, such as 15.18. It is empty if the program does not tell one in the
// expected form.
func (p Package) Version(install Install) string {
	var text string
	if p.VersionFiles != "" {
		names, _ := fs.Glob(os.DirFS(filepath.Join(fspath.Resolve(install.Programs[0]), "../..")), p.VersionFiles)
		text = strings.Join(names, " ")
	}
	if len(p.VersionArgs) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		args := append([]string{install.Programs[0]}, p.VersionArgs...)
		// Some servers tell their version only in their help, and then exit with an error.
		out, _ := command.Output(ctx, nil, command.Cmd{Args: args, Env: append(os.Environ(), "LC_ALL=C")})
		text = string(out) + " " + text
	}
	pattern, err := regexp.Compile(cmp.Or(p.VersionPattern, `(\d+(?:\.\d+)+)`))
	if err != nil {
		return ""
	}
	if match := pattern.FindStringSubmatch(text); len(match) > 1 {
		return strings.ReplaceAll(match[1], "-", ".")
	}
	return ""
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
	for _, root := range append([]string{userRoot, sharedRoot, os.Getenv("MAMBA_ROOT_PREFIX")}, condaRoots...) {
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
