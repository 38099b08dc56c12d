package fspath

import (
	"os"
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
	// Path is clean and holds no link. From the first element that does not
	// exist, the rest is taken as written.
	Path string
	// Via lists the links followed on the way.
	Via []string
	// Loop is set when the links never end; Path is then one of them.
	Loop bool
}

// Walk follows an absolute path one element at a time, so that ".." after a link is the parent of the link's
// target. The last element is followed only if followLast is set. readlink returns an error for anything but a link.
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

// Resolve returns an absolute path with all its links followed. The path need not exist.
func Resolve(path string) string { return Follow(path).Path }

// Abs makes path absolute, as the system would for a process that works in dir. Unlike filepath.Join it keeps ".."
// on Unix, where its meaning depends on the links before it.
func Abs(dir, path string) string {
	if runtime.GOOS == "windows" {
		return windowsAbs(dir, path)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return dir + separator + path
}
