//go:build integration && linux

// Package report tests how a policy is chosen, what a run prints, and the flags --learn, --write and --quiet.
package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const (
	standard = "test: {policy: standard}\n"
	strict   = "test: {policy: strict}\n"
	// blockHeading comes before the block of YAML.
	blockHeading = "paste this into scratch.yaml"

	// listens is a test that only strict refuses.
	listens = `func TestListens(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
}
`
	passes = "func TestPasses(t *testing.T) {}\n"
)

// harms is a test that writes to the stand-in home and swallows the error.
func harms(w *world.World) string {
	return fmt.Sprintf("func TestWrites(t *testing.T) { os.WriteFile(%q, nil, 0o600) }\n", w.Path("~/leaked"))
}

// module makes the checkout a module with these tests, which may use fmt, net, os and time.
func module(w *world.World, tests ...string) {
	w.Env["SCRATCH_GUARD"], w.Env["TEST_ARGS"] = world.Level, "-vet=off -count=1"
	w.Write("go.mod", "module example.com/app\n\ngo 1.26\n")
	w.Write("app_test.go", `package app

import ("fmt"; "net"; "os"; "testing"; "time")

var _, _, _, _ = fmt.Sprint, net.Dial, os.Open, time.Now

`+strings.Join(tests, "\n"))
}

// with runs scratch with one more variable.
func with(w *world.World, variable string, args ...string) world.Result {
	return w.Do(world.Cmd{Args: append([]string{"scratch"}, args...), Env: []string{variable}})
}

type record struct {
	Policy                     string
	Learning                   bool
	Violations, Learned        []guard.Violation
	HomeWrites, CheckoutWrites []guard.Written
}

// recorded runs scratch, and also returns its line of SCRATCH_REPORT.
func recorded(t *testing.T, w *world.World, args ...string) (r world.Result, rec record) {
	t.Helper()
	file := w.Write(w.Dir+"/report.jsonl", "")
	r = with(w, "SCRATCH_REPORT="+file, args...)
	require.NoError(t, json.Unmarshal([]byte(w.Read(file)), &rec), "%s", r)
	return r, rec
}

// install copies a program to the world's PATH, as it may be where only the caller can reach it.
func install(t *testing.T, w *world.World, program string) {
	t.Helper()
	world.ScratchBin(t)
	w.Copy(world.Need(t, program), w.Dir+"/bin/"+program)
	w.Env["PATH"] = w.Dir + "/bin:" + w.Env["PATH"]
}
