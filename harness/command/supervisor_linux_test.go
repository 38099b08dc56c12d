//go:build integration

package command

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Each prints the id of a process that ignores TERM. The daemon also forks
// twice, leaves the session, and drops its environment.
const (
	stubborn = `sh -c 'trap "" TERM; echo $$; exec sleep 300' &`
	daemon   = `(setsid env -i sh -c 'trap "" TERM; echo $$; exec sleep 300' &);`
)

func eachMode(t *testing.T, test func(t *testing.T, runner supervised, child string)) {
	t.Run("subreaper", func(t *testing.T) { test(t, supervised{}, daemon) })
	t.Run("groupOnly", func(t *testing.T) { test(t, supervised{groupOnly: true}, stubborn) })
}

func TestStopEndsTheWholeTree(t *testing.T) {
	eachMode(t, func(t *testing.T, runner supervised, child string) {
		p, process := start(t, runner, shell(child+" sleep 300"))
		require.True(t, alive(process))
		p.Stop()
		p.Stop()
		assert.False(t, alive(process))
		assert.True(t, p.Result().Stopped)
		assert.Empty(t, p.Result().Failure)
	})
}

func TestKillOfTheCallerEndsTheTree(t *testing.T) {
	eachMode(t, func(t *testing.T, runner supervised, child string) {
		caller, process := start(t, Supervised, Cmd{
			Args: []string{"/proc/self/exe"}, Detached: true,
			Env: []string{"CALLER_SCRIPT=" + child + " sleep 300", fmt.Sprint("CALLER_PORTABLE=", runner.groupOnly)},
		})
		require.True(t, alive(process))
		caller.Stop()
		awaitDeath(t, process)
	})
}

func TestKillOfTheSupervisorEndsTheTreeAndFails(t *testing.T) {
	eachMode(t, func(t *testing.T, runner supervised, child string) {
		p, process := start(t, runner, shell(child+" sleep 300"))
		require.NoError(t, syscall.Kill(p.PID(), syscall.SIGKILL))
		<-p.Done()
		awaitDeath(t, process)
		assert.ErrorContains(t, p.Result().Err(), "the supervisor died")
	})
}

func TestWithoutASupervisorADaemonSurvives(t *testing.T) {
	cmd := shell(daemon + " exec sleep 300")
	cmd.Detached = true
	p, process := start(t, Supervised, cmd)
	p.Stop()
	require.True(t, alive(process))
	require.NoError(t, syscall.Kill(process.PID, syscall.SIGKILL))
}

func TestWhatAProgramLeavesIsEndedAndReported(t *testing.T) {
	eachMode(t, func(t *testing.T, runner supervised, child string) {
		p, process := start(t, runner, shell("trap 'exit 0' USR1; "+child+" while :; do sleep 0.01; done"))
		p.Signal(syscall.SIGUSR1)
		<-p.Done()
		assert.False(t, alive(process))
		assert.Len(t, p.Result().Leftovers, 1)
		assert.NoError(t, p.Result().Err())
	})
}

func TestADaemonKeepsItsTreeAlive(t *testing.T) {
	cmd := shell(daemon)
	cmd.Daemon = true
	p, process := start(t, Supervised, cmd)
	require.NoError(t, syscall.Kill(process.PID, syscall.SIGKILL))
	<-p.Done()
	assert.Equal(t, Result{}, p.Result())
}

func TestAStopThatFollowsADeathCloselyDoesNotHideIt(t *testing.T) {
	for _, script := range []string{"echo $$; exec sleep 300", "sleep 300 & echo $$; wait", daemon} {
		for range 20 {
			cmd := shell(script)
			cmd.Daemon = true
			p, process := start(t, Supervised, cmd)
			// A daemon is the app only once its launchers have gone.
			alone := func() bool { return script != daemon || len(proc.Descendants(p.PID())) == 1 }
			require.Eventually(t, alone, time.Minute, time.Millisecond)
			require.NoError(t, syscall.Kill(process.PID, syscall.SIGKILL))
			p.Stop()
			require.False(t, p.Result().Stopped, script)
		}
	}
}

func TestTheStopSignalComesFirst(t *testing.T) {
	cmd := shell("trap 'exit 7' INT; echo $$; while :; do sleep 0.01; done")
	cmd.StopSignal, cmd.StopGrace = syscall.SIGINT, time.Minute
	p, _ := start(t, Supervised, cmd)
	p.Stop()
	assert.Equal(t, 7, p.Result().Code)
}

func TestTheProgramInheritsNothing(t *testing.T) {
	leak, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0)
	require.NoError(t, err)
	defer func() { _ = syscall.Close(leak) }()
	cmd := shell("ls /proc/$$/fd; cat /proc/$$/environ")
	cmd.Hold, cmd.Env = os.Stdin, []string{testPath, "GODEBUG=inittrace=1"}
	out, err := Output(t.Context(), nil, cmd)
	require.NoError(t, err)
	assert.Equal(t, "0\n1\n2\n"+testPath+"\x00GODEBUG=inittrace=1\x00", string(out))
}

func TestTheProgramRunsAsItsUser(t *testing.T) {
	needRoot(t)
	cmd := shell("id -u; id -G")
	cmd.User, cmd.Dir = &User{UID: 65534, GID: 65534, Groups: []int{4242}}, "/"
	out, err := Output(t.Context(), nil, cmd)
	require.NoError(t, err)
	assert.Equal(t, "65534\n65534 4242\n", string(out))
}

func TestFailuresNameTheirCause(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "lost"), []byte("#!/no/such/shell\n"), 0o700))
	for cause, cmd := range map[string]Cmd{
		"the command is empty":      {},
		`no program "absent"`:       {Args: []string{"absent"}, Env: []string{testPath}},
		"its working folder":        {Args: []string{"/bin/true"}, Dir: filepath.Join(dir, "absent")},
		"interpreter or loader":     {Args: []string{"./lost"}, Dir: dir},
		"zero byte":                 {Args: []string{"/bin/true", "a\x00"}},
		"exit code 3: it went awry": shell("echo it went awry >&2; exit 3"),
		"ended by signal 9":         shell("kill -9 $$"),
	} {
		_, err := Output(t.Context(), nil, cmd)
		assert.ErrorContains(t, err, cause)
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = r.Read(make([]byte, 1))
		cancel()
	}()
	cmd := shell("echo; exec sleep 300")
	cmd.Stdout = w
	_, err = Run(ctx, nil, cmd)
	assert.ErrorIs(t, err, context.Canceled)
}
