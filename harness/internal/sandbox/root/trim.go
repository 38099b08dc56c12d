package root

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Trim looks at the other caches of c's kind whose names have a prefix, and for whose paths counts reports true.
// It removes all but the keep that were used last, unless they are in use. A failure leaves a cache to the sweep.
func (c *Cache) Trim(prefix string, keep int, counts func(path string) bool) {
	var others []string
	used := map[string]time.Time{}
	for _, path := range subdirs(filepath.Dir(c.Path)) {
		if path == c.Path || !strings.HasPrefix(filepath.Base(path), prefix) || !counts(path) {
			continue
		}
		if info, err := os.Lstat(path); err == nil {
			others, used[path] = append(others, path), info.ModTime()
		}
	}
	slices.SortFunc(others, func(a, b string) int { return used[b].Compare(used[a]) })
	for _, path := range others[min(keep, len(others)):] {
		// Only the removal of the last cache needs the base, and c stays.
		_ = new(sweep).cache("", path, true)
	}
}
