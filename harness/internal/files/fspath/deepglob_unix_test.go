//go:build unix

package fspath

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTwoStarsMatchAnyNumberOfElements(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{"db/1.sql", "db/old/deep/2.sql", "db/notes.txt", ".git/3.sql"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(top, name), nil, 0o644))
	}
	for pattern, want := range map[string][]string{
		"/db/**":       {top + "/db"},
		"/db/*.sql":    {top + "/db/1.sql"},
		"/**/*.sql":    {top + "/db/1.sql", top + "/db/old/deep/2.sql"},
		"/db/**/2.sql": {top + "/db/old/deep/2.sql"},
		"/**/old/**":   {top + "/db/old"},
		"/missing/**":  nil,
		"/missing":     nil,
	} {
		assert.ElementsMatch(t, want, ExpandDeep(top+pattern), pattern)
	}
}

func TestTwoStarsFollowLinksButNotInALoop(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"/db", "/common/deep"} {
		require.NoError(t, os.MkdirAll(top+dir, 0o755))
	}
	require.NoError(t, os.WriteFile(top+"/common/deep/1.sql", nil, 0o644))
	for link, target := range map[string]string{
		"/db/migrations": "../common", "/db/self": ".", "/db/up": "..", "/db/lost": "lost", "/common/back": "../db",
	} {
		require.NoError(t, os.Symlink(target, top+link))
	}
	assert.Equal(t, []string{top + "/db/migrations/deep/1.sql"}, ExpandDeep(top+"/db/**/*.sql"))
}
