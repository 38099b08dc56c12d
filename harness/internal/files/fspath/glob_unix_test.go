//go:build unix

package fspath

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWildcardMatchesWithinOneElement(t *testing.T) {
	for _, c := range []struct {
		pattern, path          string
		covers, exact, leadsTo bool
	}{
		{"/a/b-*", "/a/b-1", true, true, true},
		{"/a/b-*", "/a/b-1/c", true, false, false},
		{"/a/b-*", "/a/c-1", false, false, false},
		{"/a/b-*", "/a", false, false, true},
		{"/a/b-*", "/", false, false, true},
		{"/a/*/c", "/a/b/b/c", false, false, false},
		{"/a/x*x", "/a/x", false, false, false},
		{"/a/*.[ch]*?", "/a/f.[ch]x?", true, true, true},
		{"/a/*.[ch]", "/a/f.c", false, false, false},
		{"/*", "/", false, false, true},
		{"/a/b", "/a/bc", false, false, false},
	} {
		patterns := []string{c.pattern}
		got := []bool{CoveredByAny(c.path, patterns), MatchedByAny(c.path, patterns), LeadsToAny(c.path, patterns)}
		assert.Equal(t, []bool{c.covers, c.exact, c.leadsTo}, got, "%s on %s", c.pattern, c.path)
	}
}

func TestExpandListsWhatExists(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{"a1/x", "a2/y", "b/x"} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, path), 0o700))
	}
	assert.Equal(t, []string{dir + "/a1/x"}, Expand(dir+"/a*/x"))
	assert.Equal(t, dir, FixedPart(dir+"/a*/x"))
}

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
