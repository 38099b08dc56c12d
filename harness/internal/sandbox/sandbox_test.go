//go:build integration && linux

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

func open(t *testing.T, spec Spec) *Sandbox {
	t.Helper()
	spec.Name, spec.Repo, spec.Base = "box", fspath.Resolve(t.TempDir()), root.Base(t.TempDir())
	box, err := Open(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, box.Close(false))
		assert.NoDirExists(t, box.Root.Path)
	})
	return box
}

func TestOneCommandIsGuardedAndAdvised(t *testing.T) {
	t.Parallel()
	for _, level := range []guard.Level{guard.Env, guard.Auto} {
		box := open(t, Spec{Test: true, Guard: level})
		blocks := level != guard.Env
		if blocks && !box.Cell.Status.Can().Report {
			t.Skip("this machine's guard level reports nothing:", box.Cell.Status.Why)
		}
		stray := filepath.Join(box.Spec.Repo, "stray")
		cmd, err := box.RunnerCommand([]string{"sh", "-c", `echo >"$HOME/mine"; echo >stray`}, nil)
		require.NoError(t, err)
		_, err = box.Run(t.Context(), cmd)
		require.NoError(t, err)

		assert.FileExists(t, filepath.Join(box.Home(), "mine"))
		assert.Equal(t, !blocks, fspath.Exists(stray))
		if violations, _ := box.Violations(); blocks {
			require.Len(t, violations, 1)
			assert.Equal(t, []string{"./stray"}, violations[0].Fix.Allow.Write)
		}
	}
}

func TestACopiedCellNamesOnlyItself(t *testing.T) {
	t.Parallel()
	box := open(t, Spec{Test: true, Guard: guard.Env, Ignore: guard.Rules{Read: []string{"$HOME/x"}}})
	require.NoError(t, os.WriteFile(filepath.Join(box.Home(), "settings"), nil, 0o600))
	cell, err := box.Cell.Copy()
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(cell.Dir, HomeDir, "settings"))
	assert.Equal(t, []string{cell.Dir + "/home/x"}, cell.Policy.Ignore.Read)
	assert.NotContains(t, fmt.Sprint(cell), box.Cell.Dir)
	assert.NotContains(t, fmt.Sprint(box.Cell), cell.Dir)
}

func TestViolationsAreCountedOnceAndAdviceIsRepeatable(t *testing.T) {
	t.Parallel()
	var firsts []bool
	note := func(_ guard.Violation, first bool) { firsts = append(firsts, first) }
	box := open(t, Spec{Test: true, Guard: guard.Env, OnViolation: note})
	started := guard.Violation{Op: guard.Exec, Target: "x", Class: guard.Unlisted, Count: 1}
	started.Fix.Program = &guard.Program{Name: "x", Pass: []string{"A"}}
	onlyAnnounced := guard.Violation{Op: guard.Connect, Target: box.Home() + "/$a", Count: 1}
	for _, v := range []guard.Violation{started, started, onlyAnnounced} {
		box.Command(nil).OnViolation(v)
	}
	assert.Equal(t, []bool{true, false, true}, firsts)

	result := command.Result{Violations: []guard.Violation{started}, Omitted: 3}
	box.Record(result)
	for range 2 {
		violations, omitted := box.Violations(result)
		require.Len(t, violations, 2)
		assert.Equal(t, []int{2, 1, 6}, []int{violations[0].Count, violations[1].Count, omitted})
		assert.Equal(t, &guard.Program{Name: "x", Pass: []string{"A"}}, violations[0].Fix.Program)
		assert.Equal(t, []string{"${HOME}/$$a"}, violations[1].Fix.Ignore.Connect)
	}
}
