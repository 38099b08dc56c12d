// Package overlay hooks the standard library of a Go toolchain for guard level hook, without changing the toolchain.
//
// It copies the toolchain's own files, puts one statement at the top of each function in hooks.go, and adds the asker,
// whose sources are in the directory asker. go test -overlay then builds with those files. A statement goes on the
// line of the opening brace, so line numbers stay as they are.
//
// The hooks are in the system call wrappers below os and net. There are few of those, they seldom change, and every
// function above them, such as os.RemoveAll or a method of os.Root, is judged step by step as at level kernel.
//
// Of this repository it may import only fspath.
package overlay

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// AddressFile holds the judge's address for the test binaries in its directory and below.
const AddressFile = ".scratchkit-hook"

//go:embed asker
var askerSources embed.FS

// Toolchain is a Go installation, as go env describes it.
type Toolchain struct{ GOROOT, GOMODCACHE, GOOS, GOARCH string }

// An Overlay is ready for go's flag -overlay.
type Overlay struct {
	// File is the value of the flag.
	File string
	// GOROOT is the name by which go must be given the toolchain.
	GOROOT string
	// New is set if no earlier run had made it.
	New bool
}

// overlayFile is the format that go reads.
type overlayFile struct{ Replace map[string]string }

// Supports reports whether there are hooks for a system.
func Supports(goos, goarch string) bool {
	_, known := systems[goos]
	return known && slices.Contains([]string{"amd64", "arm64", "386", "arm"}, goarch)
}

// Make returns the overlay for a toolchain, and keeps it below cache. Nobody else may write there meanwhile.
func Make(cache string, t Toolchain) (Overlay, error) {
	if !Supports(t.GOOS, t.GOARCH) {
		return Overlay{}, fmt.Errorf("there are no hooks for %s/%s", t.GOOS, t.GOARCH)
	}
	key, err := t.key()
	if err != nil {
		return Overlay{}, err
	}
	dir := filepath.Join(cache, key)
	o := Overlay{File: filepath.Join(dir, "overlay.json"), GOROOT: t.GOROOT}
	// go refuses to replace a file in the module cache, where a downloaded toolchain lies. go checks only the path, so
	// a symlink avoids that.
	linked := t.GOMODCACHE != "" && fspath.Within(t.GOROOT, filepath.Clean(t.GOMODCACHE))
	if linked {
		o.GOROOT = filepath.Join(dir, "goroot")
	}
	if o.complete() {
		return o, nil
	}
	o.New = true
	files, err := t.hookedFiles()
	if err != nil {
		return o, err
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return o, err
	}
	if linked {
		if err := os.Symlink(t.GOROOT, o.GOROOT); err != nil {
			return o, fmt.Errorf("the toolchain is in the module cache, and needs a link from elsewhere: %w", err)
		}
	}
	return o, o.write(files)
}

// write saves the files, whose names are relative to GOROOT/src. It saves the list of them last.
func (o Overlay) write(files map[string][]byte) error {
	list := overlayFile{Replace: map[string]string{}}
	for name, text := range files {
		copied := filepath.Join(filepath.Dir(o.File), strings.ReplaceAll(name, "/", "-"))
		if err := os.WriteFile(copied, text, 0o600); err != nil {
			return err
		}
		list.Replace[filepath.Join(o.GOROOT, "src", name)] = copied
	}
	text, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return os.WriteFile(o.File, text, 0o600)
}

// complete is false if a run was killed while it wrote the overlay, or a cleaner has removed some of it.
func (o Overlay) complete() bool {
	var list overlayFile
	text, err := os.ReadFile(o.File)
	if err != nil || json.Unmarshal(text, &list) != nil || !fspath.Exists(o.GOROOT) {
		return false
	}
	for _, copied := range list.Replace {
		if !fspath.Exists(copied) {
			return false
		}
	}
	return true
}

// key changes with the hooks, with the asker, and with any file of a package that is hooked.
func (t Toolchain) key() (string, error) {
	system := systems[t.GOOS]
	sum := sha256.New()
	version, _ := os.ReadFile(filepath.Join(t.GOROOT, "VERSION")) // a toolchain built from git has none
	fmt.Fprintln(sum, t, system, string(version))
	for _, source := range slices.Sorted(maps.Values(system.added)) {
		text, err := askerSources.ReadFile("asker/" + source)
		if err != nil {
			return "", err
		}
		sum.Write(text)
	}
	for _, pkg := range system.packages() {
		entries, err := os.ReadDir(filepath.Join(t.GOROOT, "src", pkg))
		if err != nil {
			return "", err
		}
		for _, entry := range entries {
			if !isSource(entry.Name()) {
				continue
			}
			info, err := entry.Info()
			if err != nil {
				return "", err
			}
			fmt.Fprintln(sum, entry.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:8]), nil
}

func isSource(name string) bool {
	return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
}
