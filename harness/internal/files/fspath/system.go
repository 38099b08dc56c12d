package fspath

import (
	"runtime"
	"slices"
	"strings"
)

// System is a variable so that the rules of macOS are tested on Linux.
var System = runtime.GOOS

// foldsCase reports whether the usual file systems of this system ignore case.
func foldsCase() bool { return System == "darwin" || System == "windows" }

// Key is the same for two spellings of one clean path.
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

// dataVolume is where macOS mounts all that can be written. /Users, /private and their kin are other names for its
// directories, but are not symbolic links.
const dataVolume = "/System/Volumes/Data"

// withoutDataVolume returns the usual name of a clean path.
func withoutDataVolume(path string) string {
	if System == "darwin" && Below(path, dataVolume) {
		return path[len(dataVolume):]
	}
	return path
}
