//go:build linux

package world

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
)

// Account is the user name that StandInAccount gives an unprivileged user.
const Account = "dev"

// The first thread stands for the whole process in /proc, so it must never be the one that unshares.
func init() { runtime.LockOSThread() }

// space is a thread that holds the world's namespaces. Sockets and processes made on it are inside them.
type space struct {
	calls  chan func()
	mounts bool
}

func (s *space) open() {
	if s.calls != nil {
		return
	}
	s.calls = make(chan func())
	go func(calls chan func()) {
		runtime.LockOSThread() // never unlocked, so the thread ends with this goroutine
		for call := range calls {
			call()
		}
	}(s.calls)
}

func (s *space) close() {
	if s.calls != nil {
		close(s.calls)
	}
}

// Inside calls f within the world's namespaces, if it has any. Goroutines that
// f starts are outside, so dial by address, not by name. f may not stop the test.
func (w *World) Inside(f func() error) error {
	if w.space.calls == nil {
		return f()
	}
	result := make(chan error)
	w.space.calls <- func() { result <- f() }
	return <-result
}

func (w *World) unshare(flags int) {
	w.t.Helper()
	NeedRoot(w.t, "make namespaces")
	w.space.open()
	if err := w.Inside(func() error { return syscall.Unshare(flags) }); err != nil {
		Skip(w.t, "cannot make a namespace: %v", err)
	}
}

// PrivateNetwork puts later commands, Listen and Dial in a network that has only
// loopback and the given addresses, such as "192.0.2.1". Nothing can leave it.
func (w *World) PrivateNetwork(addresses ...string) {
	w.t.Helper()
	ip := Need(w.t, "ip")
	w.unshare(syscall.CLONE_NEWNET)
	commands := [][]string{{ip, "link", "set", "lo", "up"}}
	for _, address := range addresses {
		add := []string{ip, "address", "add", address, "dev", "lo"}
		if strings.Contains(address, ":") {
			add = append(add, "nodad") // usable at once
		}
		commands = append(commands, add)
	}
	for _, args := range commands {
		require.NoError(w.t, w.Inside(func() error { return Host("/", nil, args...) }))
	}
}

// PrivateIPC gives later commands a new, empty set of System V objects.
func (w *World) PrivateIPC() {
	w.t.Helper()
	w.unshare(syscall.CLONE_NEWIPC)
}

// Replace makes later commands see text in an existing system file, such as /etc/resolv.conf.
func (w *World) Replace(path, text string) {
	w.t.Helper()
	w.Mount(w.Write(w.Dir+"/system"+path, text), path, "", syscall.MS_BIND, "")
}

// Mount makes a mount that only later commands see.
func (w *World) Mount(source, target, kind string, flags uintptr, options string) {
	w.t.Helper()
	if !w.space.mounts {
		w.unshare(syscall.CLONE_NEWNS)
		require.NoError(w.t, w.Inside(func() error {
			return syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
		}))
		w.space.mounts = true
	}
	require.NoError(w.t, w.Inside(func() error { return syscall.Mount(source, target, kind, flags, options) }))
}

// StandInAccount gives later commands a user database in which their account's
// home is the stand-in. Set Env["HOME"] elsewhere to tell the two apart.
func (w *World) StandInAccount() {
	w.t.Helper()
	system, err := os.ReadFile("/etc/passwd")
	require.NoError(w.t, err)
	name := Account
	if w.UID == 0 {
		name = "root"
	}
	text := fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, w.UID, w.GID, w.Home)
	for line := range strings.Lines(string(system)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[2] != strconv.Itoa(w.UID) {
			text += line
		}
	}
	w.Replace("/etc/passwd", text)
}

// Listen opens a listener in the world's network, as the test's own, until the test ends.
func (w *World) Listen(network, address string) (l net.Listener) {
	w.t.Helper()
	require.NoError(w.t, w.Inside(func() (err error) {
		l, err = net.Listen(network, address)
		return err
	}))
	w.t.Cleanup(func() { l.Close() })
	w.offer(network, address)
	return l
}

// ListenPacket is Listen for datagrams.
func (w *World) ListenPacket(network, address string) (c net.PacketConn) {
	w.t.Helper()
	require.NoError(w.t, w.Inside(func() (err error) {
		c, err = net.ListenPacket(network, address)
		return err
	}))
	w.t.Cleanup(func() { _ = c.Close() })
	w.offer(network, address)
	return c
}

// offer lets the world's user reach a socket file, so that only a guard can stop it.
func (w *World) offer(network, address string) {
	w.t.Helper()
	if strings.HasPrefix(network, "unix") && !strings.HasPrefix(address, "@") {
		require.NoError(w.t, os.Lchown(address, w.UID, w.GID))
	}
}

// Dial connects to an address in the world's network.
func (w *World) Dial(network, address string) (c net.Conn, err error) {
	err = w.Inside(func() (err error) {
		c, err = net.Dial(network, address)
		return err
	})
	return c, err
}
