//go:build linux

package world

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// commonStd is the part of the standard library that most tests compile against.
var commonStd = strings.Fields(`testing testing/internal/testdeps net/http/httptest os/exec os/user encoding/json
	encoding/gob log/slog archive/zip archive/tar text/template go/parser go/doc debug/elf database/sql`)

// listExports has go compile packages, and print the build id and the archive of each.
var listExports = []string{"list", "-export", "-deps", "-f", "{{.BuildID}} {{.Export}}"}

// WarmGoCache gives the world's user standard packages as compiled with the given flags, such as -race.
// The caller compiles them, so that a new machine does so once and not once for each user.
func (w *World) WarmGoCache(packages []string, flags ...string) {
	w.t.Helper()
	cache := w.Env["GOCACHE"]
	args := slices.Concat(listExports, flags, packages)
	Cached(w.t, fmt.Sprintf("warm/%.4x", sha256.Sum256(fmt.Append(nil, w.UID, args))), func(string) error {
		list, err := exec.Command("go", args...).Output()
		if err != nil {
			return fmt.Errorf("compile the standard library: %w", err)
		}
		if !w.dropped() {
			return nil
		}
		return w.copyCacheEntries(list, cache)
	})
}

// FillGoCache puts the common standard packages into another build cache of the world's user.
func (w *World) FillGoCache(cache string) {
	w.t.Helper()
	list, err := exec.Command("go", slices.Concat(listExports, commonStd)...).Output()
	require.NoError(w.t, err)
	require.NoError(w.t, w.copyCacheEntries(list, cache))
}

// copyCacheEntries takes the output of listExports.
func (w *World) copyCacheEntries(list []byte, cache string) (err error) {
	for line := range strings.Lines(string(list)) {
		if buildID, archive, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			err = errors.Join(err, w.copyCacheEntry(buildID, archive, cache))
		}
	}
	return err
}

// copyCacheEntry copies one compiled package to another build cache. An entry is two files: the archive, and
// an index file that is named for the action id, whose first bytes also begin the build id.
func (w *World) copyCacheEntry(buildID, archive, cache string) error {
	action, _, _ := strings.Cut(buildID, "/")
	id, err := base64.RawURLEncoding.DecodeString(action)
	if err != nil {
		return err
	}
	from := filepath.Dir(filepath.Dir(archive))
	index, err := filepath.Glob(fmt.Sprintf("%s/%.1x/%x*-a", from, id, id))
	if err != nil {
		return err
	}
	// The user owns the cache, so a link in it must not lead root elsewhere.
	to, err := os.OpenRoot(cache)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, file := range append([]string{archive}, index...) {
		name := strings.TrimPrefix(file, from+"/")
		if _, err := to.Lstat(name); err == nil {
			continue
		}
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		dir := filepath.Dir(name)
		if err := errors.Join(to.MkdirAll(dir, 0o755), to.Lchown(dir, w.UID, w.GID),
			to.WriteFile(name, data, 0o644), to.Lchown(name, w.UID, w.GID)); err != nil {
			return err
		}
	}
	return nil
}
