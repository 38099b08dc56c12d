//go:build unix

package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

func write(t testing.TB, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func describe(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		text, err := os.Readlink(path)
		if err != nil {
			data, _ := os.ReadFile(path)
			text = fmt.Sprint(info.Mode(), info.ModTime().Unix(), string(data))
		}
		all[strings.TrimPrefix(path, dir)] = text
		return nil
	}))
	return all
}

func TestCopyKeepsContentModesTimesAndLinks(t *testing.T) {
	dir := fspath.Resolve(t.TempDir())
	t.Cleanup(func() { require.NoError(t, Remove(dir)) })
	from := dir + "/from"
	for i := range 200 {
		write(t, fmt.Sprintf("%s/é %d/%d", from, i%7, i), strings.Repeat("x", i*100))
	}
	require.NoError(t, os.Chmod(write(t, from+"/fixed/run", "#!"), 0o555))
	require.NoError(t, os.Chtimes(from+"/fixed/run", time.Time{}, time.Unix(1e9, 0)))
	require.NoError(t, os.Chmod(from+"/fixed", 0o555))
	require.NoError(t, os.Symlink("..", from+"/up"))
	require.NoError(t, os.Symlink("from", dir+"/link"))

	require.NoError(t, Copy(t.Context(), dir+"/link", dir+"/deep/to", nil))
	assert.Equal(t, describe(t, from), describe(t, dir+"/deep/to"))
}

func TestCopyKeepsTheContentAroundHoles(t *testing.T) {
	dir := fspath.Resolve(t.TempDir())
	f, err := os.Create(write(t, dir+"/from/sparse", ""))
	require.NoError(t, err)
	for _, at := range []int64{10, 1 << 20} {
		_, err = f.WriteAt([]byte("data"), at)
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(f.Truncate(3<<20), f.Close()))
	require.NoError(t, Copy(t.Context(), dir+"/from", dir+"/to", nil))
	assert.True(t, describe(t, dir+"/from")["/sparse"] == describe(t, dir+"/to")["/sparse"])
}

func TestCopyReplacesLinksInItsWayWithoutFollowingThem(t *testing.T) {
	dir := fspath.Resolve(t.TempDir())
	write(t, dir+"/outside/file", "mine")
	write(t, dir+"/from/file", "new")
	write(t, dir+"/from/folder/file", "new")
	write(t, dir+"/to/other", "stays")
	before := describe(t, dir+"/outside")
	unchanged := func(text string) (string, error) { return text, nil }
	for _, rewrite := range []func(string) (string, error){nil, unchanged} {
		for link, target := range map[string]string{"file": "/outside/file", "folder": "/outside"} {
			require.NoError(t, errors.Join(Remove(dir+"/to/"+link), os.Symlink(dir+target, dir+"/to/"+link)))
		}
		require.NoError(t, Copy(t.Context(), dir+"/from", dir+"/to", rewrite))
		assert.Equal(t, before, describe(t, dir+"/outside"))
		assert.Equal(t, describe(t, dir+"/from/folder"), describe(t, dir+"/to/folder"))
		assert.FileExists(t, dir+"/to/other")
	}
}

func TestCopyBlamesTheSourceOnlyForItsOwnFaults(t *testing.T) {
	dir := fspath.Resolve(t.TempDir())
	file := write(t, dir+"/from/file", "text")
	refuse := func(string) (string, error) { return "", errors.New("unknown variable") }
	for _, err := range []error{
		Copy(t.Context(), dir+"/missing", dir+"/a", nil),
		Copy(t.Context(), dir+"/from", dir+"/from/inner", nil),
		Copy(t.Context(), file, dir+"/b", refuse),
		Copy(t.Context(), file, dir, nil),
	} {
		assert.ErrorAs(t, err, new(*SourceError))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, context.Canceled, Copy(ctx, file, dir+"/c", nil))
}

func TestRemoveTakesLockedFoldersAndLeavesWhatLinksLeadTo(t *testing.T) {
	dir := t.TempDir()
	outside := filepath.Dir(write(t, dir+"/outside/file", "mine"))
	before := describe(t, outside)
	write(t, dir+"/top/a/b/file", "")
	write(t, dir+"/top/own/last", "")
	require.NoError(t, errors.Join(os.Symlink(outside, dir+"/top/a/out"), os.Symlink(outside, dir+"/link"),
		syscall.Mkfifo(dir+"/top/fifo", 0)))
	require.NoError(t, errors.Join(os.Chmod(dir+"/top/a/b", 0), os.Chmod(dir+"/top/a", 0o400),
		os.Chmod(dir+"/top", 0o100)))
	for _, name := range []string{"top", "link", "missing", "missing/too"} {
		require.NoError(t, Remove(filepath.Join(dir, name), "own", "last"))
	}
	left, _ := filepath.Glob(dir + "/*")
	assert.Equal(t, []string{outside}, left)
	assert.Equal(t, before, describe(t, outside))
}

func TestACrewDoesEachItemOnceAtAnyDepth(t *testing.T) {
	c, done := make(workers, 3), make([]atomic.Int32, 50*300)
	failure := errors.New("one item failed")
	err := c.each(50, true, func(i int) error {
		return c.each(300, true, func(j int) error {
			if done[i*300+j].Add(1); i == 3 && j == 7 {
				return failure
			}
			return nil
		})
	})
	assert.Equal(t, failure, err)
	for i := range done {
		require.EqualValues(t, 1, done[i].Load(), i)
	}
}
