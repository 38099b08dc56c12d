// Package fspath compares and resolves paths as the kernel would, and finds the caller's real home.
//
// Of this repository it may import only proc.
package fspath

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Within reports whether path is dir or lies below it, element by element.
// Both must be clean and absolute; no file is looked at.
func Within(path, dir string) bool {
	if dir == "" || len(path) < len(dir) {
		return false
	}
	// This comes first because it settles most cases, and the guard asks dozens of times for each call.
	if len(path) > len(dir) && !os.IsPathSeparator(path[len(dir)]) && !os.IsPathSeparator(dir[len(dir)-1]) {
		return false
	}
	head := path[:len(dir)]
	return head == dir || foldsCase() && strings.EqualFold(head, dir)
}

// Below is like Within, but reports false for dir itself.
func Below(path, dir string) bool { return len(path) > len(dir) && Within(path, dir) }

// WithinAny reports whether path lies within one of dirs.
func WithinAny(path string, dirs []string) bool {
	for _, dir := range dirs {
		if Within(path, dir) {
			return true
		}
	}
	return false
}

// AboveAny reports whether one of paths lies within dir.
func AboveAny(dir string, paths []string) bool {
	for _, path := range paths {
		if Within(path, dir) {
			return true
		}
	}
	return false
}

// System is a variable so that the rules of macOS are tested on Linux.
var System = runtime.GOOS

// foldsCase reports whether the usual file systems of this system ignore case.
func foldsCase() bool { return System == "darwin" || System == "windows" }

// Key returns a string that is equal for all spellings of one clean path.
func Key(path string) string {
	if foldsCase() {
		return strings.ToLower(path)
	}
	return path
}

// Among reports whether a clean path is one of paths, however it is spelled. No file is looked at.
func Among(path string, paths []string) bool {
	return slices.ContainsFunc(paths, func(other string) bool { return len(other) == len(path) && Within(path, other) })
}

// dataVolume is where macOS mounts all that can be written. /Users, /private and similar paths are other names for its
// directories, but are not symlinks.
const dataVolume = "/System/Volumes/Data"

// withoutDataVolume returns the usual name of a clean path.
func withoutDataVolume(path string) string {
	if System == "darwin" && Below(path, dataVolume) {
		return path[len(dataVolume):]
	}
	return path
}

// Exists reports whether path exists, after following symlinks.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Nearest returns path if it exists, and otherwise the nearest directory above it that does.
func Nearest(path string) string {
	for !Exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// Upward returns the first directory, from dir up, that holds name, or "".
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

// IsDir reports whether a path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// LookPath finds a program as a child would: along the given PATH, or from dir if the name holds a separator. The
// result is absolute, with its symlinks kept.
func LookPath(name, path, dir string) (string, error) {
	if strings.ContainsAny(name, "/"+separator) {
		return executable(Abs(dir, name))
	}
	for _, entry := range filepath.SplitList(path) {
		if entry == "" {
			continue
		}
		if found, err := executable(Abs(dir, filepath.Join(entry, name))); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("no program %q on PATH", name)
}

func executable(path string) (string, error) {
	if runtime.GOOS == "windows" {
		for _, ext := range []string{".exe", ".com", ".cmd", ".bat", ""} {
			if info, err := os.Stat(path + ext); err == nil && !info.IsDir() {
				return path + ext, nil
			}
		}
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", fmt.Errorf("no such program: %w", err)
	case info.IsDir() || info.Mode()&0o111 == 0:
		return "", fmt.Errorf("%s is not executable", path)
	}
	return path, nil
}

// GitDirs returns the directories in which git keeps a checkout's repository. For a linked work tree or a submodule,
// .git is a file that names a directory elsewhere, and that may name a common one in turn.
func GitDirs(checkout string) []string {
	dir := Resolve(filepath.Join(checkout, ".git"))
	if !Exists(dir) {
		return nil
	}
	dirs := []string{dir}
	if text, err := os.ReadFile(dir); err == nil {
		dir = Resolve(Abs(checkout, strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))))
		if !Exists(filepath.Join(dir, "HEAD")) {
			return dirs
		}
		dirs = append(dirs, dir)
	}
	if text, err := os.ReadFile(filepath.Join(dir, "commondir")); err == nil {
		if common := Resolve(Abs(dir, strings.TrimSpace(string(text)))); Exists(filepath.Join(common, "HEAD")) {
			dirs = append(dirs, common)
		}
	}
	return dirs
}

// Digest returns a regular file's SHA-256 in hex, or "" if it cannot be read.
func Digest(path string) string {
	// Opening a FIFO would block.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// maxSocketPath is the shortest limit among the systems.
const maxSocketPath = 103

// WithSocketPath calls use with the path of a socket. One that is too long is shortened through Linux's /proc.
func WithSocketPath[T any](path string, use func(string) (T, error)) (none T, _ error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	if runtime.GOOS != "linux" {
		return none, fmt.Errorf("%s is too long for a socket; choose a shorter base", path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
