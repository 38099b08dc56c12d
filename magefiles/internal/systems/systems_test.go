//go:build systems && linux

// Package systems runs the core cases on other kernels, processors and systems, and with other versions of Go.
//
// The cases are in testdata/guest. Each test here builds them for one system, starts that with a plan, and looks for
// the line of each case in its output. An emulator's exit code says nothing, so it is never used.
package systems

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
	"github.com/scratchkit/scratchkit/testdata/world"
)

var (
	violations = []string{"app-violation", "test-violation"}
	core       = append([]string{"app", "test", "lease", "listed-program", "kill", "sweep"}, violations...)
	// control shows that the accidents do happen without a guard.
	control = plan.Pass{Guard: "env", Level: "env", Cases: violations}
)

func coreAnd(more ...string) []string { return slices.Concat(core, more) }

// withChosenCases leaves in a plan the cases whose names match SYSTEMS_CASES.
func withChosenCases(t *testing.T, p plan.Plan) plan.Plan {
	t.Helper()
	chosen, err := regexp.Compile(os.Getenv("SYSTEMS_CASES"))
	require.NoError(t, err, "SYSTEMS_CASES")
	var passes []plan.Pass
	for _, pass := range p.Passes {
		pass.Cases = slices.DeleteFunc(slices.Clone(pass.Cases), func(name string) bool {
			return !chosen.MatchString(pass.Name(name))
		})
		if len(pass.Cases) > 0 {
			passes = append(passes, pass)
		}
	}
	require.NotEmpty(t, passes, "SYSTEMS_CASES matches no case")
	p.Passes = passes
	return p
}

// publicDir makes a short directory that every user can enter, unlike t.TempDir.
func publicDir(t *testing.T) string {
	t.Helper()
	world.NeedRoot(t, "the cases run as root and as a user")
	dir, err := os.MkdirTemp("/tmp", "sys")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func writePlan(t *testing.T, file string, p plan.Plan) {
	t.Helper()
	data, err := json.Marshal(p)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, data, 0o644))
}

// runSystem runs the command that carries out a plan, and fails for each case that is not reported as passed.
// It returns the output.
func runSystem(t *testing.T, p plan.Plan, args ...string) string {
	t.Helper()
	// A file and no pipe, because Wine's server would hold a pipe open.
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 3*p.Patience())
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	ending := cmd.Run()
	data, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	output := string(bytes.ReplaceAll(data, []byte("\r"), nil))
	require.NotNil(t, cmd.ProcessState, "start %s: %v", args[0], ending)
	used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	t.Logf("%s ended with %v, after %.0f s of processor time:\n%s", args[0], cmd.ProcessState, used.Seconds(), output)
	for _, pass := range p.Passes {
		for _, name := range pass.Cases {
			if !strings.Contains(output, pass.Passed(name)) {
				t.Errorf("%s did not pass", pass.Name(name))
			}
		}
	}
	return output
}

// must runs a program that prepares a test.
func must(t *testing.T, dir string, env []string, args ...string) {
	t.Helper()
	require.NoError(t, world.Host(dir, env, args...))
}
