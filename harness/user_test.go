//go:build integration && linux

package harness_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func owner(t *testing.T, path string) int {
	t.Helper()
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

func TestStartedAsRootTheAppRunsAsItsUser(t *testing.T) {
	world.NeedRoot(t, "run an app as another account")
	w := world.New(t)
	t.Setenv("SCRATCH_BASE", w.Base)
	outside := w.Write(w.Dir+"/given/file", "root's")
	w.Symlink(outside, "fixture/link")
	w.Write("fixture/file", "")
	w.Write("app.sh", `#!/bin/sh -e
touch "$HOME/a" "$TMPDIR/a" "$SCRATCH_ROOT/data/file" "$FLEET_MODELS_DIR/a" "$FLEET_FRESH_DIR/a"
echo "up as $USER $(id -u)" >> /dev/stdout
exec sleep 3600
`)
	spec := harness.Spec{
		Name: "web", Repo: w.Checkout, User: "nobody",
		Build: []string{"install", "-m", "700", "app.sh", "$SCRATCH_BUILD"}, Run: []string{"$SCRATCH_BUILD/app.sh"},
		Ready:    ready.All(ready.Log("up as nobody 65534"), ready.Command("touch", "$SCRATCH_ROOT/probed")),
		Fixtures: map[string]string{"data": "fixture"},
		Homes:    map[string]string{"models": harness.Shared, "given": w.Dir + "/given", "fresh": w.Dir + "/fresh"},
	}
	t.Setenv("SCRATCH_KEEP", "1")
	app := start(t, spec)
	assert.Equal(t, world.Nobody, owner(t, app.Path("probed")))
	assert.Zero(t, owner(t, outside), "chown followed a link or entered a given root")
	require.NoError(t, app.Stop(t.Context()))

	swept, err := harness.Sweep(t.Context(), harness.SweepOptions{All: true, Repo: w.Checkout})
	require.NoError(t, err)
	assert.Subset(t, swept.Removed, []string{app.Root(), app.Home("models")})

	require.NoError(t, os.Chmod(w.Base, 0o700))
	_, err = harness.Start(t.Context(), spec)
	assert.ErrorContains(t, err, "nobody cannot pass through "+w.Base)

	spec.User = "no-such-account"
	_, err = harness.Start(t.Context(), spec)
	assert.ErrorContains(t, err, `web: user: find the account "no-such-account"`)
	assert.Equal(t, 2, harness.ExitCode(err))
}

func TestStartedAsAnyoneElseUserIsPassedOver(t *testing.T) {
	w := world.Unprivileged(t)
	w.Write("scratch.yaml",
		"apps: {web: {run: [sh, -c, echo up; exec sleep 3600], ready: {log: up}, user: no-such-account}}\n")
	w.Scratch("run", "web", "--", "true").Expect(0)
}
