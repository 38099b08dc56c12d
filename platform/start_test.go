//go:build integration

package platform_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/platform"
)

func TestStartBootsAndProvesTheExampleServer(t *testing.T) {
	t.Setenv("SCRATCH_BASE", t.TempDir())
	places := map[string]string{}
	app, err := platform.Start(t.Context(), platform.Options{
		Server: "$SCRATCH_BUILD/platform-server", Product: "backup", Vault: "testdata/vaults/basic",
		Homes: map[string]string{"backups": harness.Scratch, "models": harness.Shared},
		App: harness.Spec{
			Repo: "..", Build: []string{"go", "build", "-o", "$SCRATCH_BUILD/", "./testdata/platform-server"},
			Progress: func(e harness.Event) {
				for _, p := range e.Paths {
					places[p.Key] = p.In
				}
			},
		},
	})
	require.NoError(t, err)
	assert.FileExists(t, app.Path("vault", "welcome.md"))
	require.NoError(t, app.Stop(t.Context()))
	assert.Equal(t, map[string]string{"backups": "scratch root", "models": "shared home", "vault": "scratch root"},
		places)
	assert.NoDirExists(t, app.Root())
}
