//go:build integration && linux

// Package standard checks, row by row, what the policy standard permits and what it still refuses.
package standard

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// each checks out the fixture module as a git repository, in a network of its own.
func each(t *testing.T, test func(*testing.T, *world.World)) {
	t.Parallel()
	world.Need(t, "git")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork("192.0.2.1")
		w.Copy("testdata/safe/standard", ".")
		w.Run("sh", "-ec", "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first").Expect(0)
		w.Write("scratch.yaml", "test: {policy: standard}\n")
		test(t, w)
		w.AssertNothingLeft()
	})
}

// A run is a finished `scratch test`, with its line of SCRATCH_REPORT.
type run struct {
	world.Result
	Violations []guard.Violation
	HomeWrites []guard.Written
}

func goArgs(tests string) []string {
	return []string{"-vet=off", "-count=1", "-v", "-run=^(" + tests + ")$", "."}
}

func guarded(t *testing.T, w *world.World, tests string, flags ...string) (r run) {
	t.Helper()
	report := w.Write(w.Dir+"/report.jsonl", "")
	args := slices.Concat([]string{"scratch", "test"}, flags, []string{"--"}, goArgs(tests))
	r.Result = w.Do(world.Cmd{Args: args, Env: []string{"SCRATCH_REPORT=" + report}})
	require.NoError(t, json.Unmarshal([]byte(w.Read(report)), &r), "%s", r.Result)
	return r
}

func plain(w *world.World, tests string) world.Result {
	return w.Run(append([]string{"go", "test"}, goArgs(tests)...)...)
}

// script gives TestShell its commands, each "LABEL: COMMAND".
func script(w *world.World, lines ...string) { w.Write("script", strings.Join(lines, "\n")+"\n") }

// expect checks that every command of a script succeeded, or that every one failed.
func expect(t *testing.T, r world.Result, success bool, lines []string) {
	t.Helper()
	for _, line := range lines {
		label, _, _ := strings.Cut(line, ":")
		assert.Contains(t, r.Stdout, fmt.Sprintf("outcome %s: %v ", label, success), "%s", r)
	}
}

func (r run) of(class guard.Class) (list []string) {
	for _, v := range r.Violations {
		if v.Class == class {
			list = append(list, string(v.Op)+" "+v.Target)
		}
	}
	return list
}
