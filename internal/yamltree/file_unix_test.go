//go:build unix

package yamltree_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/internal/yamltree"
)

func TestLoadRefusesAFIFOWithoutWaitingForAWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.yaml")
	require.NoError(t, unix.Mkfifo(path, 0o600))
	_, err := yamltree.Load(path)
	require.ErrorContains(t, err, "is a pipe")
}
