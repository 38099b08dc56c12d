//go:build integration && unix

package safetest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/safetest"
)

// moduleWithTest returns a spec, with a base of its own, for a module whose only test has the given body.
func moduleWithTest(t *testing.T, body string) safetest.Spec {
	t.Helper()
	repo := t.TempDir()
	source := "package m\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) { " + body + " }\n"
	require.NoError(t, os.WriteFile(filepath.Join(repo, "go.mod"), []byte("module m\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(repo, "m_test.go"), []byte(source), 0o600))
	return safetest.Spec{Repo: repo, Base: t.TempDir(), Args: []string{"-vet=off"}}
}

func TestParallelRunsHaveTheirOwnBaseKeepAndGo(t *testing.T) {
	realGo, err := exec.LookPath("go")
	require.NoError(t, err)
	for body, failed := range map[string]int{"t.Log()": 0, "t.Fail()": 1} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			spec := moduleWithTest(t, body)
			spec.Keep, spec.Go = harness.KeepFailed, realGo
			err := safetest.Run(t.Context(), spec)
			require.Equal(t, failed, harness.ExitCode(err), err)

			roots, err := harness.ListIn(spec.Base)
			require.NoError(t, err)
			require.Len(t, roots, failed)
			for _, root := range roots {
				cells, _ := filepath.Glob(filepath.Join(root.Path, "_*", "home"))
				assert.Len(t, cells, 1, "the failed package's home is kept too")
			}
		})
	}
}

func TestFieldsWinOverVariablesAndAreChecked(t *testing.T) {
	t.Setenv("UNIT_GO", "go")
	t.Setenv("SCRATCH_KEEP", "not a value")
	t.Setenv("SCRATCH_BASE", os.DevNull)
	for want, change := range map[string]func(*safetest.Spec){
		"^Go: .*no-such-go":             func(s *safetest.Spec) { s.Go = "no-such-go" },
		"^Base: .*go.mod is not a":      func(s *safetest.Spec) { s.Base = filepath.Join(s.Repo, "go.mod") },
		`^Keep is "sometimes"`:          func(s *safetest.Spec) { s.Keep = "sometimes" },
		"Go and Run are both set":       func(s *safetest.Spec) { s.Go, s.Run = "go", []string{"pytest"} },
		`^SCRATCH_KEEP is "not a value`: func(s *safetest.Spec) { s.Keep = "" },
	} {
		spec := moduleWithTest(t, "")
		spec.Keep = harness.KeepNever
		change(&spec)
		err := safetest.Run(t.Context(), spec)
		require.Equal(t, 2, harness.ExitCode(err), err)
		assert.Regexp(t, want, err.Error())
	}
}
