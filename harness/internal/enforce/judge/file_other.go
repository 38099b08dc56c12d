//go:build !linux

package judge

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Walk follows an absolute path. Only on Linux does it matter which process names it.
func Walk(_ int, path string, follow bool) fspath.Route {
	if follow {
		return fspath.Follow(path)
	}
	if runtime.GOOS != "windows" {
		return fspath.Walk(path, false, os.Readlink)
	}
	path = fspath.Abs(path, path)
	route := fspath.Follow(filepath.Dir(path))
	route.Path = filepath.Join(route.Path, filepath.Base(path))
	return route
}

// Only Linux has a directory for each process.

func ofProcess(string) bool     { return false }
func ofTreeProcess(string) bool { return false }

// InClosedDescriptor is always false here.
func InClosedDescriptor(int, string) bool { return false }
