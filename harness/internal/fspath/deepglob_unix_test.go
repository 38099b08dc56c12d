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
