package fspath

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40 // the same limit as Linux has
)

// Route is where a path leads.
type Route struct {
	// Path is clean and holds no symlink. From the first element that does not exist, the rest is taken as written.
	Path string
	// Via lists the symlinks that were followed.
	Via []string
	// Loop is set when the symlinks never end; Path is then one of them.
	Loop bool
}

// Walk follows an absolute path one element at a time, so that ".." after a symlink is the parent of the symlink's
// target. The last element is followed only if followLast is set. readlink returns an error for anything but a symlink.
func Walk(path string, followLast bool, readlink func(string) (string, error)) Route {
	var r Route
	at, rest := splitRoot(path)
	for rest != "" {
		elem, tail, more := strings.Cut(rest, separator)
		rest = tail
		next := filepath.Join(at, elem)
		if elem == "" || elem == "." || elem == ".." || (!more && !followLast) {
			at = next
			continue
		}
		target, err := readlink(next)
		if err != nil {
			at = next
			continue
		}
		if len(r.Via) == maxLinks {
			r.Path, r.Loop = next, true
			return r
		}
		r.Via = append(r.Via, withoutDataVolume(next))
		if runtime.GOOS == "windows" {
			target = windowsAbs(at, target)
		}
		if filepath.IsAbs(target) {
			at, target = splitRoot(target)
		}
		if more {
			target += separator + rest
		}
		rest = filepath.FromSlash(target)
	}
	r.Path = withoutDataVolume(at)
	return r
}

func splitRoot(path string) (root, rest string) {
	volume := filepath.VolumeName(path)
	return volume + separator, filepath.FromSlash(path[len(volume):])
}

// Follow walks an absolute path through this machine's files.
func Follow(path string) Route {
	if runtime.GOOS != "windows" {
		return Walk(path, true, os.Readlink)
	}
	r := Walk(withoutDevicePrefix(path), true, os.Readlink)
	r.Path = longName(r.Path)
	return r
}

// longName replaces short names such as RUNNER~1 in the part that exists.
func longName(path string) string {
	if long, err := filepath.EvalSymlinks(path); err == nil {
		return long
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(longName(parent), filepath.Base(path))
	}
	return path
}

// Resolve returns an absolute path with all its symlinks followed. The path need not exist.
func Resolve(path string) string { return Follow(path).Path }

// Abs makes path absolute, as the system would for a process that works in dir. Unlike filepath.Join it keeps ".." on
// Unix, where its meaning depends on the symlinks before it.
func Abs(dir, path string) string {
	if runtime.GOOS == "windows" {
		return windowsAbs(dir, path)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return dir + separator + path
}

// The rules of Windows paths are plain string functions, so that they are tested on every system.

// windowsAbs is like Abs, by the rules of Windows. The result is clean, because Windows removes ".." before it looks at
// any symlink.
func windowsAbs(dir, name string) string {
	volume, rest := splitVolume(name)
	dirVolume, dirRest := splitVolume(dir)
	switch fromTop := strings.HasPrefix(rest, "/"); {
	case volume == "" && fromTop: // \x starts at the top of dir's drive
		volume = dirVolume
	case !fromTop && (volume == "" || isDrive(volume) && strings.EqualFold(volume, dirVolume)): // x and C:x
		volume, rest = dirVolume, dirRest+"/"+rest
	case !fromTop: // D:x, on a drive where a new process has no working directory
		rest = "/" + rest
	}
	return strings.ReplaceAll(volume+path.Clean(rest), "/", `\`)
}

// splitVolume splits off a drive or a network share, and returns both parts with forward slashes.
func splitVolume(name string) (volume, rest string) {
	name = strings.ReplaceAll(withoutDevicePrefix(name), `\`, "/")
	if len(name) >= 2 && isDrive(name[:2]) {
		return name[:2], name[2:]
	}
	if !strings.HasPrefix(name, "//") {
		return "", name
	}
	server, rest, _ := strings.Cut(name[2:], "/")
	share, rest, _ := strings.Cut(rest, "/")
	return "//" + server + "/" + share, "/" + rest
}

// withoutDevicePrefix turns \\?\C:\x into C:\x, and \\?\UNC\server\share into \\server\share. Rust's canonicalize and
// others report paths in the long form. A device that has no short form, such as a pipe, keeps a prefix.
func withoutDevicePrefix(name string) string {
	const size = len(`\\?\`)
	slashed := strings.ReplaceAll(name, `\`, "/")
	if len(name) < size || slashed[:size] != "//?/" && slashed[:size] != "//./" && name[:size] != `\??\` {
		return name
	}
	switch first, _, _ := strings.Cut(slashed[size:], "/"); {
	case isDrive(first):
		return name[size:]
	case strings.EqualFold(first, "UNC"):
		return `\` + name[size+len(first):]
	}
	return strings.Replace(name[:size], `\??\`, `\\?\`, 1) + name[size:]
}

func isDrive(text string) bool {
	return len(text) == 2 && text[1] == ':' && ('a' <= text[0] && text[0] <= 'z' || 'A' <= text[0] && text[0] <= 'Z')
}
