package fspath

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// A HomePart is a directory or file of the real home. The real home is what the user reaches through the home
// directory, under any name, and the directories that the caller's environment variables set aside for programs' state.
type HomePart struct {
	// Path is free of symlinks.
	Path string
	// Name is how the user knows the part: a path through the home, or an environment variable. It is empty for a home
	// itself.
	Name string
	// Shortcut is set for the target of a symlink at the top of a home that is not hidden, such as ~/projects. Such a
	// target is often a whole disk, on which checkouts and the base lie too.
	Shortcut bool
}

// String returns the path, and the name if there is one.
func (p HomePart) String() string {
	if p.Name == "" {
		return p.Path
	}
	return p.Path + " (which is " + p.Name + ")"
}

var (
	// stateVariables leaves out XDG_RUNTIME_DIR, which holds nothing that lasts, and is a good place for a base.
	stateVariables = []string{
		"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "APPDATA", "LOCALAPPDATA",
	}
	// stateDirs are where programs keep state in a home. Each comes after its parent.
	stateDirs = []string{
		".config", ".cache", ".local", ".local/share", ".local/state",
		"Library", "Library/Application Support", "AppData", "AppData/Local", "AppData/Roaming",
	}
	// systemDirs hold what is installed or mounted for all users. Homes often have symlinks into them.
	systemDirs = []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/opt", "/etc", "/dev", "/proc", "/sys", "/run",
		"/nix", "/gnu", "/snap", "/var/lib/flatpak", "/home/linuxbrew", "/System", "/Library", "/Applications",
	}
)

// mediaDir is where a desktop mounts its user's disks. It lies in a system directory, but is not one itself.
const mediaDir = "/run/media"

// HomeParts returns the real homes, and then their parts that lie elsewhere. It looks for symlinks only at the top of a
// home and of its state directories.
func HomeParts() []HomePart { return findHomeParts(false) }

// AllHomeParts is HomeParts for a directory that will be written, so a part that looks installed counts too.
func AllHomeParts() []HomePart { return findHomeParts(true) }

// isSystemPath reports whether path lies where things are installed or mounted for all users.
func isSystemPath(path string) bool { return WithinAny(path, systemDirs) && !Below(path, mediaDir) }

type homeSearch struct {
	all    bool
	homes  []string
	parts  []HomePart
	listed map[string]bool
}

func findHomeParts(all bool) []HomePart {
	mounts := readMounts()
	s := homeSearch{all: all, homes: namedHomes(), listed: map[string]bool{}}
	for _, home := range s.homes {
		s.parts = append(s.parts, HomePart{Path: home})
	}
	for i, home := range s.homes {
		// In a sandbox $HOME is the scratch home, and to list the account's home would be a violation.
		if i == 0 && home == Resolve(Home()) || !proc.OwnTag().Valid() {
			s.searchHome(home)
		}
	}
	for _, name := range stateVariables {
		if dir := os.Getenv(name); filepath.IsAbs(dir) {
			s.searchStateDir(dir, "$"+name)
		}
	}
	for _, part := range slices.Clone(s.parts) {
		for _, other := range mounts.otherNames(part.Path) {
			if all || other.Name == part.Path || !s.installed(other) {
				s.add(other)
			}
		}
	}
	return s.parts
}

func (s *homeSearch) searchHome(home string) {
	s.list(home)
	for _, name := range stateDirs {
		if dir := filepath.Join(home, name); s.listed[filepath.Dir(dir)] && Exists(dir) {
			s.searchStateDir(dir, dir)
		}
	}
}

func (s *homeSearch) searchStateDir(dir, name string) {
	if path := Resolve(dir); !s.shared(path) {
		s.add(HomePart{Path: path, Name: name})
		s.list(dir)
	}
}

// list adds the targets of the symlinks in dir.
func (s *homeSearch) list(dir string) {
	if s.listed[dir] {
		return
	}
	s.listed[dir] = true
	entries, _ := os.ReadDir(dir) // the user reaches nothing through a directory that cannot be read
	for _, entry := range entries {
		// Windows reports a junction as irregular.
		if entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) == 0 {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		part := HomePart{Path: Resolve(path), Name: path, Shortcut: !isHidden(path) && slices.Contains(s.homes, dir)}
		if s.all || !s.installed(part) {
			s.add(part)
		}
	}
}

// add adds a part unless another part covers it. A shortcut covers nothing, because some callers leave shortcuts out.
func (s *homeSearch) add(part HomePart) {
	covers := func(known HomePart) bool { return !known.Shortcut && Within(part.Path, known.Path) }
	if !slices.ContainsFunc(s.parts, covers) && !s.shared(part.Path) {
		s.parts = append(s.parts, part)
	}
}

// shared reports whether path is, or holds, a directory that cannot be one user's own, such as /tmp or /home.
func (s *homeSearch) shared(path string) bool {
	temporary := []string{"/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp"}
	return path == os.DevNull || path == mediaDir || path == filepath.Clean(os.TempDir()) ||
		AboveAny(path, temporary) || AboveAny(path, systemDirs) ||
		slices.ContainsFunc(s.homes, func(home string) bool { return Below(home, path) })
}

// installed reports whether a part is only a second name for something that is installed outside the home.
func (s *homeSearch) installed(part HomePart) bool {
	if isSystemPath(part.Path) {
		return true
	}
	return slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		// A hidden directory such as ~/.cargo also holds the user's settings, so it stays part of the home unless
		// PATH has its other name.
		if Within(dir, part.Name) && !isHidden(part.Name) {
			dir = replacePrefix(dir, part.Name, part.Path)
		}
		dir = filepath.Clean(dir)
		return dir == part.Path || dir == filepath.Join(part.Path, "bin")
	})
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

// InsideHome returns the part that holds the end of a route, or a symlink on the way there.
func InsideHome(route Route, parts []HomePart) (HomePart, bool) {
	for _, path := range append([]string{route.Path}, route.Via...) {
		for _, part := range parts {
			if Within(path, part.Path) {
				return part, true
			}
		}
	}
	return HomePart{}, false
}

// SameAsHome returns the part that is the same directory as path, or as one above it. It finds the second names that
// neither a symlink nor the mount table shows, such as /System/Volumes/Data/Users on macOS.
func SameAsHome(path string, parts []HomePart) (HomePart, bool) {
	var chain []fs.FileInfo
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil {
			chain = append(chain, info)
		}
	}
	for _, part := range parts {
		info, err := os.Stat(part.Path)
		if err == nil && slices.ContainsFunc(chain, func(above fs.FileInfo) bool { return os.SameFile(info, above) }) {
			return part, true
		}
	}
	return HomePart{}, false
}
