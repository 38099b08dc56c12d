package toolchain

import (
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// installParts are the directories of an install that its programs read. Its etc and var are left out, because they
// hold the settings and data of the developer's own servers.
var installParts = []string{"bin", "sbin", "lib", "lib64", "libexec", "share", "ssl"}

// InstallInHome returns what a program in dir must be able to read of its install, if that lies in the real home.
// It returns nothing for a directory that many programs share, such as ~/.local/bin.
func InstallInHome(dir, repo string) (parts []string) {
	b, top := newBuilder(Request{Repo: repo}), filepath.Dir(dir)
	isBin := filepath.Base(dir) == "bin" || filepath.Base(dir) == "sbin"
	if !isBin || !fspath.WithinAny(top, b.homes) && !fspath.WithinAny(fspath.Resolve(top), b.homes) || b.tooBroad(top) {
		return nil
	}
	for _, name := range installParts {
		if part := filepath.Join(top, name); fspath.Exists(part) && !b.tooBroad(part) {
			parts = append(parts, part)
		}
	}
	return parts
}
