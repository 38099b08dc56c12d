package root

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

func TestSiblingsAreDistinctRootsThatTheirPatternAndTagsCover(t *testing.T) {
	base := t.TempDir()
	first := &Root{Path: filepath.Join(base, "web-skabcdefgh"), Tag: proc.NewTag()}
	patterns, tags := Siblings(first.Path, first.Tag)
	require.NotContains(t, tags, uint64(first.Tag))
	require.False(t, fspath.CoveredByAny(filepath.Join(base, "web-skabcdxfgh", "data"), patterns))

	seen := map[string]bool{"abcdefgh": true}
	for serial := 1; serial < 1<<15; serial += 7 {
		id := first.Sibling(serial%MaxSiblings, serial)
		name := "db-sk" + id.suffix
		require.False(t, seen[id.suffix], name)
		seen[id.suffix] = true
		require.True(t, rootName().MatchString(name), name)
		require.True(t, fspath.CoveredByAny(filepath.Join(base, name, "data"), patterns), name)
		require.True(t, id.tag.Valid() && tags[serial%MaxSiblings] == uint64(id.tag))
	}
}
