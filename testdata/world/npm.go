//go:build linux

package world

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// NodeModules returns a node_modules that holds what the lock file in a folder of this repository names.
func NodeModules(t testing.TB, project string) string {
	t.Helper()
	Need(t, "npm")
	files := map[string][]byte{}
	for _, name := range []string{"package.json", "package-lock.json"} {
		var err error
		files[name], err = os.ReadFile(Repo(project, name))
		require.NoError(t, err)
	}
	name := fmt.Sprintf("%s-%.6x", filepath.Base(project), sha256.Sum256(fmt.Append(nil, files)))
	return CachedOnce(t, name, func(dir string) error {
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
				return err
			}
		}
		return Host(dir, nil, "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier")
	}) + "/node_modules"
}
