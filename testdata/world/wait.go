//go:build linux

package world

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/scratchkit/scratchkit/testdata/ci"
)

// Patience is the time limit of every command and wait. It is long, so that only a hang reaches it.
const Patience = 4 * time.Minute

// Skip skips the test, or fails it in CI: there, everything must run.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	ci.Skip(t, format, args...)
}

// Need returns the path of a program on the caller's PATH, or calls Skip.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Skip(t, "%s is not installed", program)
	}
	return path
}

// NeedRoot calls Skip unless the tests run as root.
func NeedRoot(t testing.TB, why string) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "only root can %s", why)
	}
}

// Eventually waits until probe returns nil, or fails the test with its last error.
func Eventually(t testing.TB, probe func() error) {
	t.Helper()
	if err := poll(Patience, probe); err != nil {
		t.Fatalf("still after %v: %v", Patience, err)
	}
}

func poll(limit time.Duration, probe func() error) error {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if err := probe(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
