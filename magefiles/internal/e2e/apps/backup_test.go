//go:build integration && linux

package apps

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

var provenRow = regexp.MustCompile(`(?m)^  (\w+) +(scratch root|shared home) +(\S+)$`)

// provenPaths reads the table of a run: each key's path, relative to the root or the base.
func provenPaths(t *testing.T, w *world.World, r world.Result) map[string]string {
	t.Helper()
	root := regexp.MustCompile(`backup: root +\S+ +(\S+)`).FindStringSubmatch(r.Stderr)
	require.NotNil(t, root, "%s", r)
	paths := map[string]string{}
	for _, row := range provenRow.FindAllStringSubmatch(r.Stderr, -1) {
		paths[row[1]] = strings.Replace(strings.Replace(row[3], root[1], "ROOT", 1), w.Base, "BASE", 1)
	}
	return paths
}

func TestBackupPassesOnAFreshClone(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Clone(".")
		before := w.Snapshot(".")

		paths := provenPaths(t, w, w.Run("go", "tool", "mage", "scratch:backup").Expect(0, "ok  \t", "backup: passed"))
		assert.Equal(t, "ROOT/backups", paths["backups"])
		assert.Equal(t, "ROOT/vault", paths["vault"])
		assert.Regexp(t, `^BASE/scratchkit-cache/\w+/shared/models$`, paths["models"])
		assert.Len(t, paths, 3)

		w.Write("scratch.yaml", strings.Replace(w.Read("scratch.yaml"), "models: shared", "models: scratch", 1))
		paths = provenPaths(t, w, w.Scratch("run", "backup").Expect(0))
		assert.Equal(t, map[string]string{"backups": "ROOT/backups", "models": "ROOT/models", "vault": "ROOT/vault"},
			paths)

		assert.Equal(t, " M scratch.yaml\n", w.Run("git", "status", "--porcelain").Expect(0).Stdout)
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}

func TestRedisRunsItsSuiteFromAFewLines(t *testing.T) {
	world.Need(t, "redis-server")
	each(t, func(t *testing.T, w *world.World) {
		app(w, "run: redis-server --bind 127.0.0.1 --port $PORT --dir $SCRATCH_ROOT",
			"ready: {command: redis-cli -p $PORT ping}", "suite: ./suite.sh")
		w.Write("suite.sh", `#!/bin/sh -e
redis-cli -p "$SCRATCH_PORT" set greeting hello
redis-cli -p "$SCRATCH_PORT" save
scratch restart
echo "after the restart: $(redis-cli -p "$SCRATCH_PORT" get greeting)"
`)
		world.ScratchBin(t)
		before := w.Snapshot()
		for _, door := range doors {
			w.Run(door.args(t, "run", "web")...).Expect(0, "after the restart: hello")
		}
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}
