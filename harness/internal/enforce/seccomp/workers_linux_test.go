//go:build amd64 || arm64

package seccomp

import (
	osexec "os/exec"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

func TestWorkersAreAddedWhileCallsQueueAndRetireAfterwards(t *testing.T) {
	if backend.Nested() { // as under test:safe, also in CI
		t.Skip("a process can have only one seccomp listener")
	}
	m := newMonitor(backend.Config{Policy: &decision.Policy{}, OnFailure: func(err error) { t.Error(err) }})
	// A slow judge lets the other callers queue.
	m.handlers[unix.SYS_CHDIR] = handler{parallel: true, judge: func(*call) unix.Errno {
		m.workers.listener.poll(1)
		return 0
	}}
	var shells []*osexec.Cmd
	stop := func(list []*osexec.Cmd) {
		for _, shell := range list {
			_ = shell.Process.Kill()
			_ = shell.Wait()
		}
	}
	onOwnThread(func() {
		assert.NoError(t, backend.ForbidNewPrivileges())
		filter := []bpf.Instruction{load(0), bpf.JumpIf{Val: unix.SYS_CHDIR, SkipFalse: 1}, notify, allow}
		l, err := install(filter, 0)
		assert.NoError(t, err)
		m.workers.listener, m.workers.limit = l, 3
		assert.NoError(t, <-m.addWorker())
		for range 6 {
			shell := osexec.Command("/bin/sh", "-c", "while cd /; do :; done")
			if assert.NoError(t, shell.Start()) {
				shells = append(shells, shell)
			}
		}
	})
	defer stop(shells)
	await := func(count int32) {
		require.Eventually(t, func() bool { return m.workers.running.Load() == count }, time.Minute, time.Millisecond)
	}
	await(3)
	assert.Nil(t, m.addWorker(), "the limit holds")
	stop(shells[1:])
	await(1)
}

func TestOnlyThreadsThatTakeTurnsAreKeptOffTheCallersProcessor(t *testing.T) {
	w := workers{listener: -1}
	call := func(times int, tids ...uint32) bool {
		for range times {
			for _, tid := range tids {
				w.noteCaller(tid)
			}
		}
		return w.sameCPU.Load()
	}
	assert.True(t, call(100, 10), "one thread")
	assert.True(t, call(1, 11), "the first call of a new program")
	assert.True(t, call(100, 11) && call(1, 10), "its parent, after waiting for it")
	assert.False(t, call(2, 11, 10), "two threads")
	assert.False(t, call(20, 1, 2, 3, 4, 5, 6, 7, 8), "eight threads")
	assert.True(t, call(100, 3), "one again")
}

func TestSignalsToTheStartingThreadCannotDeadlockTheMonitor(t *testing.T) {
	if backend.Nested() {
		t.Skip("a process can have only one seccomp listener")
	}
	m := newMonitor(backend.Config{Policy: &decision.Policy{}, OnFailure: func(err error) { t.Error(err) }})
	launched := make(chan error)
	backend.OnOwnThread(func() {
		tid := unix.Gettid()
		var started atomic.Bool
		go func() {
			for !started.Load() {
				_ = unix.Tgkill(self, tid, unix.SIGURG)
				_ = unix.Tgkill(self, tid, unix.SIGCHLD)
				time.Sleep(time.Microsecond)
			}
		}()
		launched <- m.launch(func() error {
			defer started.Store(true)
			for range 20_000 {
				runtime.Gosched() // takes the scheduler's lock, which the monitor needs too
			}
			return nil
		})
	})
	require.NoError(t, <-launched)
	assert.Zero(t, m.workers.calls.Load(), "no handler has returned on that thread")
}
