//go:build amd64 || arm64

package seccomp

import (
	"net/netip"
	"os"
	osexec "os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/testdata/ci"
)

const nobody = 65534

// A rig lets a monitor judge calls that this process only describes. None of them is carried out.
type rig struct {
	*monitor
	t                        *testing.T
	dir, home, checkout, own string
	heard                    []guard.Violation
	arguments                [][]byte // keeps them on the heap, where they do not move
}

// newRig makes a home with a checkout in it, a scratch root, and a strict policy for tests, which change may edit.
func newRig(t *testing.T, change func(*decision.Policy)) *rig {
	// Not t.TempDir: it holds the test's name, and a socket's path must fit in 108 bytes.
	dir, err := os.MkdirTemp("", "rig")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	r := &rig{t: t, dir: fspath.Resolve(dir)}
	r.home, r.checkout, r.own = r.dir+"/home", r.dir+"/home/app", r.dir+"/own"
	for _, file := range []string{r.home + "/secret", r.checkout + "/old", r.own + "/file", r.dir + "/other/file"} {
		writeFile(t, file)
	}
	p := &decision.Policy{
		Test: true, Homes: []string{r.home}, Own: []string{r.own}, Sources: []string{r.checkout},
		Wider: decision.Wider{Checkouts: []string{r.checkout}},
	}
	if change != nil {
		change(p)
	}
	r.monitor = newMonitor(backend.Config{
		Policy: p, OnViolation: func(v guard.Violation) { r.heard = append(r.heard, v) },
	})
	t.Cleanup(r.tree.End)
	return r
}

func standard(p *decision.Policy) { p.Strictness = guard.Standard }
func app(p *decision.Policy)      { p.Test = false }

func writeFile(t *testing.T, path string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte("text"), 0o644))
}

// ask returns the monitor's answer to a call. An argument is an int, or a string or bytes to point to.
func (r *rig) ask(nr int, args ...any) unix.Errno {
	n := notification{tid: uint32(os.Getpid()), nr: uint32(nr), arch: auditArch}
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			arg = append([]byte(text), 0)
		}
		switch arg := arg.(type) {
		case int:
			n.args[i] = uint64(arg)
		case []byte:
			n.args[i] = r.pointerTo(arg)
		}
	}
	return r.judge(&n).refusal
}

func (r *rig) pointerTo(data []byte) uint64 {
	r.arguments = append(r.arguments, data)
	return uint64(uintptr(unsafe.Pointer(&data[0])))
}

func (r *rig) open(path string, flags int) unix.Errno {
	return r.ask(unix.SYS_OPENAT, unix.AT_FDCWD, path, flags)
}

// found describes the violations so far.
func (r *rig) found() (list []string) {
	for _, v := range r.Findings().Violations {
		list = append(list, v.What()+": "+v.Reason)
	}
	return list
}

func (r *rig) socket(family, kind int) int {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	require.NoError(r.t, err)
	return fd
}

func loopback(port int) []byte {
	return raw(familyIPv4, string([]byte{byte(port >> 8), byte(port), 127, 0, 0, 1, 15: 0}[:14]))
}

func loopbackTarget(port int) string {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)).String()
}

// bind binds a new socket to a port of loopback, and returns both. If watched, the monitor sees each call first.
func (r *rig) bind(kind, port int, watched bool) (fd, bound int) {
	fd = r.socket(unix.AF_INET, kind)
	if watched {
		require.Zero(r.t, r.ask(unix.SYS_BIND, fd, loopback(port), 16))
	}
	require.NoError(r.t, unix.Bind(fd, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}))
	if watched {
		require.Zero(r.t, r.ask(unix.SYS_GETSOCKNAME, fd))
	}
	name, err := unix.Getsockname(fd)
	require.NoError(r.t, err)
	return fd, name.(*unix.SockaddrInet4).Port
}

// dial asks about a connect from a new socket.
func (r *rig) dial(kind int, address []byte) unix.Errno {
	fd := r.socket(int(native.Uint16(address)), kind)
	defer unix.Close(fd)
	return r.ask(unix.SYS_CONNECT, fd, address, len(address))
}

// onOwnThread waits for f, which may change its thread for good.
func onOwnThread(f func()) {
	done := make(chan struct{})
	backend.OnOwnThread(func() {
		defer close(done)
		f()
	})
	<-done
}

func skipUnless(t *testing.T, condition bool, why string) {
	t.Helper()
	if !condition {
		ci.Skip(t, "%v", why)
	}
}

// sleeper returns the id of a child that runs until the test ends.
func sleeper(t *testing.T) int {
	child := osexec.Command("/bin/sh", "-c", "echo; read line")
	_, err := child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
	_, err = output.Read(make([]byte, 1))
	require.NoError(t, err)
	return child.Process.Pid
}
