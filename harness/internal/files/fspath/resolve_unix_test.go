//go:build unix

package fspath

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResolveAgreesWithTheKernel(t *testing.T) {
	top := Resolve(t.TempDir())
	require.NoError(t, os.MkdirAll(filepath.Join(top, "a/a/a/b"), 0o700))
	for link, target := range map[string]string{"a/b": "a/a", "a/a/b": top + "/a", "b": "a/b/..", "a/a/a/a": "../b"} {
		require.NoError(t, os.Symlink(target, filepath.Join(top, link)))
	}
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		path := top
		for range random.IntN(6) {
			path += "/" + []string{"a", "a", "b", "b", "..", ".", ""}[random.IntN(7)]
		}
		// A test may not look far above its own folder.
		if strings.Count(path, "..") > 1 {
			continue
		}
		if want, err := os.Stat(path); err == nil {
			got, err := os.Lstat(Resolve(path))
			require.NoError(t, err)
			assert.True(t, os.SameFile(want, got), path)
			compared++
		}
	}
	assert.Greater(t, compared, 200)
}

func TestAMissingPathResolvesThroughItsAncestors(t *testing.T) {
	top := Resolve(t.TempDir())
	require.NoError(t, os.Symlink("elsewhere/deep", filepath.Join(top, "link")))
	require.NoError(t, os.Symlink("loop", filepath.Join(top, "loop")))
	assert.Equal(t, top+"/elsewhere/new", Resolve(top+"/link/../new"))
	assert.True(t, Follow(top+"/loop/x").Loop)
}

func TestWithinComparesWholeElements(t *testing.T) {
	assert.True(t, Within("/a/b", "/a"))
	assert.True(t, Within("/a", "/"))
	assert.False(t, Within("/ab", "/a"))
	assert.False(t, Below("/a", "/a"))
}
