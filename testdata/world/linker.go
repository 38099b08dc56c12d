//go:build linux

package world

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// linkScript runs the real linker, unless an earlier call had the same inputs. go caches what it compiles, but links
// a test binary again at every run. The first part of -buildid is go's own hash of all that goes into the link.
const linkScript = `#!/bin/sh
for word; do
	case $last in -o) out=$word ;; esac
	case $word in -buildid=*/*) id=${word#-buildid=} ;; esac
	last=$word
done
[ -n "$id" ] || exec "$0.real/link" "$@"
kept=${0%/pkg/tool/*}.links/${id%%/*}
/bin/cp "$kept" "$out" 2>/dev/null && exit
GOGC=off "$0.real/link" "$@" || exit
/bin/cp "$out" "$kept.$$" && /bin/mv "$kept.$$" "$kept"
`

// linkedGOROOT returns a GOROOT that consists of symbolic links to the caller's, but whose linker is linkScript.
func (w *World) linkedGOROOT(goroot, tools string) string {
	w.t.Helper()
	name := fmt.Sprintf("go-%d-%.4x", w.UID, sha256.Sum256([]byte(goroot+tools+linkScript)))
	Cached(w.t, name+".links", func(dir string) error {
		return errors.Join(os.Chown(dir, w.UID, w.GID), removeOlder(dir, 24*time.Hour))
	})
	return CachedOnce(w.t, name, func(dir string) error {
		linker := filepath.Join(strings.TrimPrefix(tools, goroot), "link")
		// A directory, because the real linker must keep its name: go checks it.
		return errors.Join(linkAllBut(goroot, dir, linker), symlink(tools, dir+linker+".real"),
			writeFile(dir+linker, []byte(linkScript), 0o755))
	})
}

// UseRealGOROOT makes go run from where it is installed, and link every time. It is for tests of how go is found.
func (w *World) UseRealGOROOT() { delete(w.Env, "GOROOT") }

// linkAllBut fills the directory to with links to all in from, except for one file, given as /a/b/file.
func linkAllBut(from, to, except string) error {
	next, rest, deeper := strings.Cut(except[1:], "/")
	entries, err := os.ReadDir(from)
	err = errors.Join(err, os.MkdirAll(to, 0o755))
	for _, e := range entries {
		if e.Name() != next {
			err = errors.Join(err, symlink(filepath.Join(from, e.Name()), filepath.Join(to, e.Name())))
		}
	}
	if err != nil || !deeper {
		return err
	}
	return linkAllBut(filepath.Join(from, next), filepath.Join(to, next), "/"+rest)
}

// symlink accepts a link that an interrupted run made.
func symlink(target, path string) error {
	if err := os.Symlink(target, path); !os.IsExist(err) {
		return err
	}
	return nil
}

func removeOlder(dir string, age time.Duration) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if info, gone := e.Info(); gone == nil && time.Since(info.ModTime()) > age {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}
