//go:build linux

package world

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
		return Npm(dir, "ci")
	}) + "/node_modules"
}

// errOffline makes Cached call Skip.
var errOffline = errors.New("npm cannot reach its registry")

var networkFailure = regexp.MustCompile(`\b(ENOTFOUND|EAI_AGAIN|E(NET|HOST)UNREACH|ECONNREFUSED|ETIMEDOUT)\b`)

// Npm is Host for an npm command that installs packages. Where it fills a directory of Cached and there is no
// network, the test skips. npm's own pauses between attempts would add 70 seconds to that.
func Npm(dir string, args ...string) error {
	err := Host(dir, nil, slices.Concat([]string{"npm"}, args, []string{
		"--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=http",
		"--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=2000",
	})...)
	if err != nil && networkFailure.MatchString(err.Error()) {
		return fmt.Errorf("%w: %w", errOffline, err)
	}
	return err
}
