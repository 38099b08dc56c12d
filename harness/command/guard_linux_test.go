//go:build integration

package command

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/testdata/ci"
)

func level(t *testing.T, want guard.Level) guard.Status {
	t.Helper()
	status, err := Choose(t.Context(), want)
	if err != nil {
		ci.Skip(t, "%v", err)
	}
	return status
}

func TestEachLevelHoldsWhatItPromises(t *testing.T) {
	for want, blocks := range map[guard.Level]bool{guard.Kernel: true, guard.Landlock: true, guard.Env: false} {
		t.Run(string(want), func(t *testing.T) {
			home, own := fspath.Resolve(t.TempDir()), fspath.Resolve(t.TempDir())
			require.NoError(t, os.WriteFile(filepath.Join(home, "secret"), []byte("key"), 0o600))
			cmd := shell(`echo x > "$1/made"; cat "$1/secret" > "$2/copy"; true`)
			cmd.Args = append(cmd.Args, "sh", home, own)
			cmd.Policy, cmd.Guard = &guard.Policy{Homes: []string{home}, Own: []string{own}}, level(t, want)
			var heard []string
			cmd.OnViolation = func(v guard.Violation) { heard = append(heard, v.Process+" "+v.What()) }
			result, err := Run(t.Context(), nil, cmd)
			require.NoError(t, err)

			copied, err := os.ReadFile(filepath.Join(own, "copy"))
			require.NoError(t, err)
			assert.Equal(t, !blocks, fspath.Exists(filepath.Join(home, "made")))
			assert.Equal(t, !blocks, string(copied) == "key")
			assert.Len(t, result.Violations, len(heard))
			if want == guard.Kernel {
				require.Len(t, heard, 2)
				assert.Equal(t, "cat read "+home+"/secret", heard[1])
			} else {
				assert.Empty(t, heard)
			}
		})
	}
}

func TestAPolicyNeedsALevel(t *testing.T) {
	cmd := shell("true")
	cmd.Policy = &guard.Policy{}
	_, err := Run(t.Context(), nil, cmd)
	assert.ErrorContains(t, err, "no guard level")
}

func TestChooseObeysTheConfigThenTheVariable(t *testing.T) {
	t.Setenv("SCRATCH_GUARD", "env")
	assert.Equal(t, guard.Env, level(t, guard.Auto).Level)
	assert.Equal(t, guard.Kernel, level(t, guard.Kernel).Level)

	t.Setenv("SCRATCH_GUARD", "strong")
	_, err := Choose(t.Context(), guard.Auto)
	assert.ErrorContains(t, err, `SCRATCH_GUARD: "strong"`)

	t.Setenv("SCRATCHKIT_TEST_LANDLOCK_ABI", "0")
	_, err = Choose(t.Context(), guard.Landlock)
	assert.ErrorContains(t, err, "no Landlock")
}
