//go:build linux

package world

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
[ -n "$id" ] || exec "${0%/*}/real/link" "$@"
kept=${0%/pkg/tool/*}.links/${id%%/*}
/bin/cp "$kept" "$out" 2>/dev/null && exit
GOGC=off "${0%/*}/real/link" "$@" || exit
/bin/cp "$out" "$kept.$$" && /bin/mv "$kept.$$" "$kept"
`

// compileScript spares the compiler its garbage collection, which takes a quarter of its time. GOGC in a world's
// environment would also reach the programs under test.
const compileScript = `#!/bin/sh
GOGC=off exec "${0%/*}/real/compile" "$@"
`

// linkedGOROOT returns a GOROOT that consists of symlinks to the caller's, except for linkScript and compileScript.
func (w *World) linkedGOROOT(goroot, tools string) string {
	w.t.Helper()
	name := fmt.Sprintf("go-%d-%.4x", w.UID, sha256.Sum256([]byte(goroot+tools+linkScript+compileScript)))
	Cached(w.t, name+".links", func(dir string) error {
		return errors.Join(os.Chown(dir, w.UID, w.GID), removeOlder(dir, 24*time.Hour))
	})
	return CachedOnce(w.t, name, func(dir string) error {
		within := strings.TrimPrefix(tools, goroot)
		own := dir + within
		// real is a directory, because the real tools must keep their names: go checks them.
		return errors.Join(linkAllBut(goroot, dir, within+"/link", within+"/compile"), symlink(tools, own+"/real"),
			writeFile(own+"/link", []byte(linkScript), 0o755), writeFile(own+"/compile", []byte(compileScript), 0o755))
	})
}

// UseRealGOROOT makes go run from where it is installed, and link every time. It is for tests of how go is found.
func (w *World) UseRealGOROOT() { delete(w.Env, "GOROOT") }

// linkAllBut fills the directory to with symlinks to all in from, except for some files, each given as /a/b/file.
func linkAllBut(from, to string, except ...string) error {
	entries, err := os.ReadDir(from)
	err = errors.Join(err, os.MkdirAll(to, 0o755))
	for _, e := range entries {
		name := "/" + e.Name()
		var below []string
		for _, path := range except {
			if rest, found := strings.CutPrefix(path, name+"/"); found {
				below = append(below, "/"+rest)
			}
		}
		if len(below) > 0 {
			err = errors.Join(err, linkAllBut(from+name, to+name, below...))
		} else if !slices.Contains(except, name) {
			err = errors.Join(err, symlink(from+name, to+name))
		}
	}
	return err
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
