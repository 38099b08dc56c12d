//go:build integration && linux

// Package tools tests how `scratch test` works with toolchains, modules and test frameworks.
package tools

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// configure writes the section test of scratch.yaml.
func configure(w *world.World, lines ...string) {
	w.Write("scratch.yaml", "test:\n  "+strings.Join(lines, "\n  ")+"\n")
}

// probe makes the checkout the module example.com/probe, with one test file.
func probe(w *world.World, imports, code string) {
	w.Write("go.mod", "module example.com/probe\n\ngo 1.24\n")
	w.Write("probe_test.go", source("probe", imports, code))
}

// source returns a test file that imports testing and the packages named in imports.
func source(name, imports, code string) string {
	paths := strings.Join(strings.Fields("testing "+imports), `"; "`)
	return "package " + name + "\n\nimport (\"" + paths + "\")\n" + code + "\n"
}

// run is a finished `scratch test`, with its line of SCRATCH_REPORT.
type run struct {
	world.Result
	Violations []guard.Violation
	HomeWrites []guard.Written
	Omitted    int
}

func scratchTest(t *testing.T, w *world.World, args ...string) run {
	t.Helper()
	w = w.For(t)
	file := w.Write(w.Dir+"/report.jsonl", "")
	cmd := world.Cmd{Args: append([]string{"scratch", "test"}, args...), Env: []string{"SCRATCH_REPORT=" + file}}
	r := run{Result: w.Do(cmd)}
	require.NoError(t, json.Unmarshal([]byte(w.Read(file)), &r), "%s", r)
	return r
}
