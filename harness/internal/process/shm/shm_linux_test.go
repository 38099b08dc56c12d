//go:build integration

package shm

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOfRunsThatFindANameMissingOnlyOneOwnsAndRemovesTheEntry(t *testing.T) {
	dir, usual := t.TempDir(), places
	places = func() []place { return []place{{dir, "records"}} }
	defer func() { places = usual }()
	path, roots := filepath.Join(dir, "fixed"), []string{t.TempDir(), t.TempDir(), t.TempDir()}

	var wg sync.WaitGroup
	for _, root := range roots {
		wg.Go(func() {
			if err := Creating(root, path, false); err != nil {
				assert.ErrorIs(t, err, ErrTaken)
			} else {
				assert.NoError(t, os.WriteFile(path, []byte(root), 0o600))
			}
		})
	}
	wg.Wait()
	SettleAll()

	owner, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, root := range roots {
		if root != string(owner) {
			require.NoError(t, RemoveAll(root))
			assert.FileExists(t, path)
		}
	}
	require.NoError(t, RemoveAll(string(owner)))
	assert.NoFileExists(t, path)
}
