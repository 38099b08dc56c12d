//go:build integration && linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/scratchkit/scratchkit/harness/internal/event"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

func open(t *testing.T, spec Spec) *Sandbox {
	t.Helper()
	spec.Name, spec.Repo, spec.Base = "box", fspath.Resolve(t.TempDir()), root.Base(t.TempDir())
	box := New(t.Context(), spec)
	require.NoError(t, box.MakeRoot(t.Context()))
	require.NoError(t, box.Build(t.Context(), Additions{Sources: []string{box.Checkout()}}))
	t.Cleanup(func() {
		assert.NoError(t, box.Close(false))
		assert.NoDirExists(t, box.Root.Path)
	})
	return box
}

func TestOneCommandIsGuardedAndAdvised(t *testing.T) {
	t.Parallel()
	for _, level := range []guard.Level{guard.Env, guard.Kernel} {
		repo, base := fspath.Resolve(t.TempDir()), t.TempDir()
		spec := Spec{Name: "box", Repo: repo, Base: root.Base(base), Guard: level, Strictness: guard.Strict}
		if _, err := spec.Level(t.Context()); err != nil {
			t.Skip(err)
		}
		var inHome []guard.Written
		spec.Progress = event.NewReporter("", func(e event.Event) { inHome = append(inHome, e.Files...) })
		_, err := Run(t.Context(), Job{
			Spec: spec, Words: []string{"sh", "-c", `echo >"$HOME/mine"; echo >stray`},
			Start: func(ctx context.Context, cmd command.Cmd) (command.Result, error) {
				return command.Run(ctx, nil, cmd)
			},
		})
		roots, _ := root.Base(base).List()
		assert.Empty(t, roots)
		if level == guard.Env {
			require.NoError(t, err)
			assert.FileExists(t, filepath.Join(repo, "stray"))
			continue
		}
		assert.NoFileExists(t, filepath.Join(repo, "stray"))
		isolation, ok := errors.AsType[*event.IsolationError](err)
		require.True(t, ok, err)
		require.Len(t, isolation.Violations, 1)
		assert.Equal(t, []string{"./stray"}, isolation.Violations[0].Fix.Allow.Write)
		require.Len(t, inHome, 1)
		assert.Equal(t, "~/mine", inHome[0].Path)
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
	var announced, all int
	progress := event.NewReporter("", func(event.Event) { announced++ })
	box := open(t, Spec{Test: true, Guard: guard.Env, Progress: progress, OnViolation: func() { all++ }})
	started := guard.Violation{Op: guard.Exec, Target: "x", Class: guard.Unlisted, Count: 1}
	started.Fix.Program = &guard.Program{Name: "x", Pass: []string{"A"}}
	onlyAnnounced := guard.Violation{Op: guard.Connect, Target: box.Home() + "/$a", Count: 1}
	for _, v := range []guard.Violation{started, started, onlyAnnounced} {
		box.Command(nil).OnViolation(v)
	}
	assert.Equal(t, []int{2, 3}, []int{announced, all})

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
