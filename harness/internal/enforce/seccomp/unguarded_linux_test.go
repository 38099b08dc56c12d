//go:build integration

package seccomp

import (
	"io"
	"os"
	osexec "os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// These tests start a shell, or need the kernel's own errors, so they cannot run under test:safe.

// Before Linux 5.19 a signal can restart an execve that has been permitted. It can also fail on any kernel.
func TestAnExecThatHasNotHappenedLeavesTheCallerWhatItWas(t *testing.T) {
	child, program := sleeper(t), fspath.Resolve("/bin/true")
	r := newRig(t, func(p *decision.Policy) {
		p.Self = fspath.Resolve("/bin/sh")
		p.Programs = []decision.Rule{{
			Program: guard.Program{Name: "listed", Run: []string{"true"}, AnyDescriptors: true},
			Path:    program, Found: program,
		}}
	})
	r.blame.Started(os.Getppid(), blame.Process{Rule: guard.FromTests})
	for range 3 {
		c := r.newCall(child)
		a := decision.ExecAccess{Path: program, Args: []string{"true"}, Resolve: c.argumentPath}
		assert.Equal(t, unix.Errno(0), c.exec(a))
		c.Done()
	}
	assert.Empty(t, r.found())
}

func TestWouldFailPredictsTheKernelsError(t *testing.T) {
	opening := func(flags int) func(string) error {
		return func(path string) error {
			fd, err := unix.Open(path, flags, 0o600)
			if err == nil {
				unix.Close(fd)
			}
			return err
		}
	}
	calls := map[judge.Use]func(path string) error{
		judge.Look: func(path string) error { return unix.Lstat(path, new(unix.Stat_t)) },
		judge.Read: opening(unix.O_RDONLY), judge.Rewrite: opening(unix.O_WRONLY),
		judge.Write:   opening(unix.O_WRONLY | unix.O_CREAT),
		judge.Create:  opening(unix.O_CREAT | unix.O_EXCL),
		judge.MakeDir: func(path string) error { return unix.Mkdir(path, 0o700) },
		judge.Remove:  os.Remove,
		judge.Alter:   func(path string) error { return unix.Chmod(path, 0o700) },
	}
	users := []*backend.User{nil}
	if os.Geteuid() == 0 {
		users = append(users, &backend.User{UID: nobody, GID: nobody})
	}
	top := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(top), 0o755))
	for _, user := range users {
		for u, call := range calls {
			dir, err := os.MkdirTemp(top, "")
			require.NoError(t, err)
			require.NoError(t, os.Chmod(dir, 0o777))
			onOwnThread(func() {
				assert.NoError(t, actAs(user))
				for name, mode := range map[string]uint32{"file": 0o600, "locked": 0} {
					assert.NoError(t, unix.Mknod(dir+"/"+name, unix.S_IFREG|mode, 0))
				}
				for name, mode := range map[string]uint32{"dir": 0o700, "read-only": 0o500, "closed": 0} {
					assert.NoError(t, unix.Mkdir(dir+"/"+name, mode))
				}
				for _, name := range []string{
					"file/x", "no/x", "read-only/x", "closed/x", "new", "file", "locked", "dir",
				} {
					predicted := judge.WouldFail(dir+"/"+name, u)
					assert.Equal(t, judge.ErrnoOf(call(dir+"/"+name)), predicted, "use %d of %s as %v", u, name, user)
				}
			})
		}
	}
	assert.Equal(t, unix.ENOENT, judge.WouldFail("/proc/new", judge.MakeDir))
}

func TestARefusalToReadMemoryIsNamed(t *testing.T) {
	child := sleeper(t)
	onOwnThread(func() {
		assert.NoError(t, refuse(unix.SYS_PROCESS_VM_READV, unix.EPERM))
		err := tryReadingChild(child)
		assert.ErrorAs(t, err, new(*backend.Unavailable))
		assert.Regexp(t, "allow process_vm_readv|ptrace_scope", err)
	})
}

func TestAWorkerThatActsAsTheUserMayStillReadAnyProcess(t *testing.T) {
	skipUnless(t, unix.Geteuid() == 0, "only root can become another user")
	// Reading a process of another user takes CAP_SYS_PTRACE, as reading any does under Yama at scope 2.
	other := sleeper(t)
	skipUnless(t, tryReadingChild(other) == nil, "root may not read its own child")
	secret := t.TempDir() + "/secret"
	require.NoError(t, unix.Mknod(secret, unix.S_IFREG|0o600, 0))
	onOwnThread(func() {
		assert.NoError(t, actAs(&backend.User{UID: nobody, GID: nobody}))
		assert.NoError(t, tryReadingChild(other))
		assert.Equal(t, unix.EACCES, judge.WouldFail(secret, judge.Read))
	})
	assert.Zero(t, judge.WouldFail(secret, judge.Read), "other threads are still root")
}

func TestAChildEndsIfItsSupervisorIsKilledBeforeTheExec(t *testing.T) {
	const role = "KILLED_SUPERVISOR"
	if os.Getenv(role) != "" {
		m := newMonitor(backend.Config{Policy: &decision.Policy{Test: true}})
		for nr, h := range m.handlers {
			h.judge = func(c *call) unix.Errno {
				if proc.Leader(c.tid) != self {
					_ = unix.Kill(self, unix.SIGKILL)
				}
				return 0
			}
			m.handlers[nr] = h
		}
		onOwnThread(func() {
			t.Error(m.launch(func() error {
				_, err := syscall.ForkExec("/bin/true", []string{"true"}, &syscall.ProcAttr{Files: []uintptr{0, 1}})
				return err
			}))
		})
		return
	}
	supervisor := osexec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	supervisor.Env, supervisor.SysProcAttr = append(os.Environ(), role+"=1"), &syscall.SysProcAttr{Setpgid: true}
	output, end, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	supervisor.Stdout = end
	require.NoError(t, supervisor.Start())
	end.Close()

	require.NoError(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(output)
	if !assert.NoError(t, err, "the child still holds its output") {
		_ = unix.Kill(-supervisor.Process.Pid, unix.SIGKILL)
	}
	assert.EqualError(t, supervisor.Wait(), "signal: killed")
}
