//go:build integration

package command

import (
	"bufio"
	"context"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/testdata/ci"
)

const testPath = "PATH=/usr/bin:/bin"

func TestMain(m *testing.M) {
	// A caller that a test can kill.
	if script := os.Getenv("CALLER_SCRIPT"); script != "" {
		cmd := shell(script)
		cmd.Stdout = os.Stdout
		_, _ = Run(context.Background(), supervised{groupOnly: os.Getenv("CALLER_PORTABLE") == "true"}, cmd)
		return
	}
	goleak.VerifyTestMain(m)
}

func shell(script string) Cmd {
	return Cmd{Args: []string{"sh", "-c", script}, Env: []string{testPath}, StopGrace: 100 * time.Millisecond}
}

// start runs a command whose first line of output is a process id.
func start(t *testing.T, runner Runner, cmd Cmd) (Process, proc.Info) {
	t.Helper()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { r.Close() })
	cmd.Stdout = w
	p, err := runner.Start(t.Context(), cmd)
	w.Close()
	require.NoError(t, err)
	t.Cleanup(p.Stop)
	line, err := bufio.NewReader(r).ReadString('\n')
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	require.NoError(t, err)
	info, _ := proc.Stat(pid)
	return p, info
}

func alive(process proc.Info) bool {
	now, ok := proc.Stat(process.PID)
	return ok && !now.Zombie && now.Started == process.Started
}

func awaitDeath(t *testing.T, process proc.Info) {
	t.Helper()
	require.Eventually(t, func() bool { return !alive(process) }, time.Minute, 2*time.Millisecond)
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		ci.Skip(t, "only root can become another user")
	}
}
