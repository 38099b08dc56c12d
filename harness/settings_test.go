package harness_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

func TestEachSpecHasItsOwnBaseAndKeep(t *testing.T) {
	for _, c := range []struct {
		keep         harness.Keep
		failed, kept bool
	}{
		{harness.KeepNever, true, false},
		{harness.KeepFailed, false, false},
		{harness.KeepFailed, true, true},
		{harness.KeepAlways, false, true},
	} {
		t.Run(fmt.Sprint(c.keep, " failed=", c.failed), func(t *testing.T) {
			t.Parallel()
			f := newFakeRunner()
			spec := f.spec("web", f.spec("api", f.spec("db")))
			spec.Base, spec.Keep, spec.Repo = fspath.Resolve(t.TempDir()), c.keep, t.TempDir()
			spec.Homes = map[string]string{"models": harness.Shared}
			err := harness.With(t.Context(), spec, func(app *harness.App) error {
				assert.Equal(t, spec.Base, filepath.Dir(app.Need("db").Root()))
				assert.True(t, fspath.Below(app.Home("models"), spec.Base))
				if c.failed {
					return errors.New("the test failed")
				}
				return nil
			})
			require.Equal(t, c.failed, err != nil, err)

			roots, err := harness.ListIn(spec.Base)
			require.NoError(t, err)
			if !c.kept {
				assert.Empty(t, roots)
				return
			}
			require.Len(t, roots, 3)
			swept, err := harness.Sweep(t.Context(), harness.SweepOptions{All: true, Repo: spec.Repo, Base: spec.Base})
			require.NoError(t, err)
			for _, root := range roots {
				assert.Equal(t, harness.Kept, root.State)
				assert.Contains(t, swept.Removed, root.Path)
			}
		})
	}
}

func TestFieldsWinOverVariablesAndANeedMayHaveItsOwn(t *testing.T) {
	f := newFakes(t)
	t.Setenv("SCRATCH_KEEP", "not a value")
	db := f.spec("db")
	db.Base, db.Keep = t.TempDir(), harness.KeepAlways
	spec := f.spec("web", db)
	spec.Base, spec.Keep = t.TempDir(), harness.KeepNever
	app := start(t, spec)
	assertNoRoots(t)
	require.NoError(t, app.Stop(t.Context()))

	assert.NoDirExists(t, app.Root())
	roots, err := harness.ListIn(db.Base)
	require.NoError(t, err)
	require.Len(t, roots, 1)
	assert.Equal(t, "db", roots[0].App)
}

func TestABadBaseOrKeepIsReportedOnceByItsFieldName(t *testing.T) {
	t.Parallel()
	file := filepath.Join(fspath.Resolve(t.TempDir()), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for want, change := range map[string]func(*harness.Spec){
		"Base: " + file + " is not a folder": func(s *harness.Spec) { s.Base = file },
		"Base: a path cannot hold a zero":    func(s *harness.Spec) { s.Base = "a\x00" },
		`Keep is "sometimes"`:                func(s *harness.Spec) { s.Keep = "sometimes" },
	} {
		f := newFakeRunner()
		spec := f.spec("web", f.spec("db"))
		change(&spec)
		_, err := harness.Start(t.Context(), spec)
		require.Equal(t, 2, harness.ExitCode(err), err)
		assert.Equal(t, 1, strings.Count(err.Error(), want), err)
		assert.NotContains(t, err.Error(), "SCRATCH_")
		assert.Empty(t, f.happened())
	}
}
