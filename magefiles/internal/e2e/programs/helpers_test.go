//go:build integration && linux

// Package programs tests the inventory of programs, leases for single tests,
// the suggested YAML and other runners, through the scratch command.
package programs

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const (
	unlisted  = "program that no rule allows"
	wrongArgs = "arguments that no rule allows"
	wrongPin  = "pinned file changed"
	stray     = "variables that the rule does not pass"
	foreign   = "socket that someone else opened"
)

// report is a run of scratch, with what it wrote to SCRATCH_REPORT.
type report struct {
	world.Result
	Violations []guard.Violation
}

// guarded runs `scratch test` under strict at the kernel level, and wants an exit code.
func guarded(t *testing.T, w *world.World, code int, args ...string) report {
	t.Helper()
	file := w.Write(w.Dir+"/report.jsonl", "")
	r := report{Result: w.Do(world.Cmd{
		Args: append([]string{"scratch", "test"}, args...),
		Env:  []string{"SCRATCH_GUARD=" + world.Level, "SCRATCH_POLICY=strict", "SCRATCH_REPORT=" + file},
	})}
	r.Expect(code)
	require.NoError(t, json.Unmarshal([]byte(w.Read(file)), &struct{ Violations *[]guard.Violation }{&r.Violations}),
		"%s", r)
	return r
}

// refused wants violations of exactly these tests, each for its reason alone.
func (r report) refused(t *testing.T, reasons map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, v := range r.Violations {
		if !strings.Contains(got[v.Test], v.Reason) {
			got[v.Test] = strings.TrimPrefix(got[v.Test]+"; "+v.Reason, "; ")
		}
	}
	assert.Equal(t, reasons, got, "%s", r.Stderr)
}

// of gives a test's first violation.
func (r report) of(test string) guard.Violation {
	for _, v := range r.Violations {
		if v.Test == test {
			return v
		}
	}
	return guard.Violation{}
}

// paste makes the suggested block the whole of scratch.yaml.
func (r report) paste(t *testing.T, w *world.World) {
	t.Helper()
	_, rest, _ := strings.Cut(r.Stderr, "paste this into scratch.yaml")
	paragraphs := strings.Split(rest, "\n\n")
	require.Greater(t, len(paragraphs), 1, "no block of YAML\n%s", r)
	w.Write("scratch.yaml", paragraphs[1]+"\n")
}

// verdicts lists the results in the output of go test -json, sorted, as "pass TestX".
func verdicts(t *testing.T, r world.Result) (all []string) {
	t.Helper()
	for line := range strings.Lines(r.Stdout) {
		var event struct{ Action, Test string }
		require.NoError(t, json.Unmarshal([]byte(line), &event), "%s", r)
		if slices.Contains([]string{"pass", "fail", "skip"}, event.Action) {
			all = append(all, strings.TrimSpace(event.Action+" "+event.Test))
		}
	}
	slices.Sort(all)
	return all
}

// probes makes the checkout a module with a test for each expression, which
// gives an error and may use package probe, os, syscall and t.
func probes(w *world.World, tests map[string]string) {
	w.Write("go.mod", "module example.com/probe\n\ngo 1.22\n")
	w.Copy("magefiles/internal/e2e/programs/testdata/probe", ".")
	source := "package probe\n\nimport (\n\"os\"\n\"syscall\"\n\"testing\"\n)\n\nvar _, _ = os.Args, syscall.Getpid\n"
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		source += fmt.Sprintf("\nfunc %s(t *testing.T) {\nif err := %s; err != nil {\nt.Fatal(err)\n}\n}\n", name,
			tests[name])
	}
	w.Write("probe_test.go", source)
}

func replace(t *testing.T, w *world.World, file, old, with string) {
	t.Helper()
	text := w.Read(file)
	require.Contains(t, text, old)
	w.Write(file, strings.ReplaceAll(text, old, with))
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
