package gotest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

func TestTreePatternsAreSplitByModule(t *testing.T) {
	top := fspath.Resolve(t.TempDir())
	for _, dir := range []string{".", "a", "tools/b"} {
		require.NoError(t, os.MkdirAll(filepath.Join(top, dir), 0o700))
		for _, name := range []string{"go.mod", "it_test.go"} {
			require.NoError(t, os.WriteFile(filepath.Join(top, dir, name), nil, 0o600))
		}
	}
	for _, c := range []struct{ dir, patterns, want string }{
		{".", "./...", ". ./...; ./a ./...; ./tools/b ./..."},
		{".", "./tools/...", "./tools/b ./..."},
		{".", ". ./a/...", ". .; ./a ./..."},
		{"a", "./...", "./a ./..."},
		{"a", "../...", ". ./...; ./a ./...; ./tools/b ./..."},
	} {
		var got []string
		dir := filepath.Join(top, c.dir)
		for _, run := range splitPatterns(dir, strings.Fields(c.patterns), modulesWithTests(top)) {
			got = append(got, dirPattern(top, run.dir)+" "+strings.Join(run.packages, " "))
		}
		assert.Equal(t, c.want, strings.Join(got, "; "), "%s in %s", c.patterns, c.dir)
	}
}
