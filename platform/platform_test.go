package platform_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/platform"
)

func ExampleOptions_Spec() {
	spec, _ := platform.Options{
		Server:   "./server",
		Product:  "backup",
		Vault:    "testdata/vaults/basic",
		Dist:     "web/dist",
		Schedule: time.Second,
		Args:     []string{"--verbose"},
	}.Spec()
	fmt.Println(strings.Join(spec.Run[:7], " "))
	fmt.Println(strings.Join(spec.Run[7:], " "))
	fmt.Println(spec.Fixtures)
	fmt.Println(spec.Ready, spec.Paths)
	// Output:
	// ./server --product backup --port $PORT --vault $SCRATCH_ROOT/vault
	// --dist $SCRATCH_ROOT/dist --backup-schedule 1s --verbose
	// map[dist:web/dist vault:testdata/vaults/basic]
	// http /healthz /api/paths
}

func TestTheAppsOwnSettingsSurviveAndAreNotChanged(t *testing.T) {
	o := platform.Options{
		Server: "server", Product: "notes", Dist: "dist", Homes: map[string]string{"models": harness.Shared},
		App: harness.Spec{Name: "mine", Ready: ready.Log("up"), Paths: "/state", Homes: map[string]string{"logs": ""},
			Fixtures: map[string]string{"a": "b"}},
	}
	spec, err := o.Spec()
	require.NoError(t, err)
	require.NoError(t, spec.Check())
	assert.Equal(t, []string{"mine", "log up", "/state"}, []string{spec.Name, spec.Ready.String(), spec.Paths})
	assert.Equal(t, []int{2, 2, 1, 1}, []int{
		len(spec.Homes), len(spec.Fixtures), len(o.App.Homes), len(o.App.Fixtures),
	})
	assert.NotContains(t, spec.Run, "--vault")

	o.Health = "/up"
	spec, err = o.Spec()
	require.NoError(t, err)
	assert.Equal(t, "http /up and log up", spec.Ready.String())
}

func TestEveryFaultIsNamedBeforeAnythingStarts(t *testing.T) {
	_, err := platform.Start(t.Context(), platform.Options{
		Vault: "a", Schedule: -1, Paths: "/a",
		App: harness.Spec{Run: []string{"server"}, Paths: "/b", Fixtures: map[string]string{"vault": "b"}},
	})
	assert.Equal(t, 2, harness.ExitCode(err))
	for _, key := range []string{"platform.server:", "platform.product:", "platform.schedule:", "run:", "paths:",
		"fixtures.vault:"} {
		assert.ErrorContains(t, err, key)
	}
}
