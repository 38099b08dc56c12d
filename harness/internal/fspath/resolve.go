package fspath

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40 // Linux gives up there too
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

// Walk follows an absolute path one element at a time, so that ".." after a
// link leaves the link's target. The last element is followed only if
// followLast is set. readlink returns an error for anything but a link.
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
		r.Via = append(r.Via, next)
		if filepath.IsAbs(target) {
			at, target = splitRoot(target)
		}
		if more {
			target += separator + rest
		}
		rest = filepath.FromSlash(target)
	}
	r.Path = at
	return r
}

func splitRoot(path string) (root, rest string) {
	volume := filepath.VolumeName(path)
	return volume + separator, filepath.FromSlash(path[len(volume):])
}

// Follow walks an absolute path through this machine's files.
func Follow(path string) Route {
	r := Walk(path, true, os.Readlink)
	if runtime.GOOS == "windows" {
		r.Path = longName(r.Path)
	}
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

// Resolve is where an absolute path leads.
func Resolve(path string) string { return Follow(path).Path }

// Abs makes path absolute from dir. Unlike filepath.Join it keeps "..", whose
// meaning depends on the links before it.
func Abs(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + separator + path
}

// Exists reports whether path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Nearest is path if it exists, else the nearest folder above it that does.
func Nearest(path string) string {
	for !Exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// Upward returns the first folder, from dir up, that holds name, or "".
func Upward(dir, name string) string {
	for {
		if Exists(filepath.Join(dir, name)) {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}
