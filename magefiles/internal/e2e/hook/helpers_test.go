//go:build integration && linux

// Package hook tests guard level hook for Go tests, on the module testdata/safe/hooked.
package hook

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const denied = "permission denied"

// checkOut prepares a world in which only the hooks stand between the tests and the stand-in home.
func checkOut(w *world.World, policy string, settings ...string) {
	w.Copy("testdata/safe/hooked", ".")
	w.Env["STAND_IN"], w.Env["SCRATCH_GUARD"], w.Env["SCRATCHKIT_TEST_LANDLOCK_ABI"] = w.Home, "hook", "0"
	settings = append(settings, "policy: "+policy, "pass: [STAND_IN, STRANGER, SEEDS]")
	w.Write("scratch.yaml", "test: {"+strings.Join(settings, ", ")+"}\n")
}

// A run is a finished `scratch test`, with its line of SCRATCH_REPORT.
type run struct {
	world.Result
	Violations []guard.Violation
	HomeWrites []guard.Written
}

func goArgs(pkg, tests string, flags ...string) []string {
	return append(flags, "-vet=off", "-count=1", "-v", "-run=^("+tests+")$", pkg)
}

func guarded(t *testing.T, w *world.World, args []string) (r run) {
	t.Helper()
	// Parallel tests would each compile the hooked library.
	world.Cached(t, fmt.Sprintf("warm/hook-%.4x", sha256.Sum256([]byte(w.Env["GOCACHE"]))), func(string) error {
		w.Do(world.Cmd{Args: []string{"scratch", "test", "--", "-run=^$", "."}, Limit: 10 * time.Minute})
		return nil
	})
	report := w.Write(w.Dir+"/report.jsonl", "")
	r.Result = w.Do(world.Cmd{
		Args: append([]string{"scratch", "test", "--"}, args...), Env: []string{"SCRATCH_REPORT=" + report},
	})
	require.NoError(t, json.Unmarshal([]byte(w.Read(report)), &r), "%s", r.Result)
	return r
}

func plain(w *world.World, args []string) world.Result {
	return w.Run(append([]string{"go", "test"}, args...)...)
}

// outcomes reads what the fixture says of each attempt.
func outcomes(r world.Result) map[string]string {
	all := map[string]string{}
	for _, m := range regexp.MustCompile(`(?m)^outcome ([^:]+): (.*)$`).FindAllStringSubmatch(r.Stdout, -1) {
		all[m[1]] = m[2]
	}
	return all
}

// blamedLine is the source of the line that a violation names.
func blamedLine(w *world.World, v guard.Violation) string {
	if v.Line == 0 {
		return ""
	}
	return strings.Split(w.Read(v.File), "\n")[v.Line-1]
}
