//go:build integration && linux

// Package desktop_test runs real browsers and desktop programs under the guard, each in a network of its own.
package desktop_test

import (
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const (
	systemBus = "/run/dbus/system_bus_socket"
	fontCache = "/var/cache/fontconfig"
	resolver  = "192.0.2.53"
)

// A machine stands in for the sockets of a developer's desktop. They accept connections and never answer.
type machine map[string]net.Listener

// newMachine gives a world a private network, an empty /run, and the test's own display, buses, log and resolver.
func newMachine(t *testing.T, w *world.World, programs ...string) machine {
	t.Helper()
	for _, program := range programs {
		world.Need(t, program)
	}
	w.PrivateNetwork(resolver)
	w.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755")
	// An empty font cache is out of date, as it can be on a new machine. A program that runs as root tries to fill it.
	if _, err := os.Stat(fontCache); err == nil {
		w.Mount("tmpfs", fontCache, "tmpfs", 0, "mode=755")
	}
	w.StandInAccount()
	w.Replace("/etc/resolv.conf", "nameserver "+resolver+"\n")
	require.NoError(t, w.Inside(func() error { return os.Mkdir("/run/dbus", 0o755) }))
	session := w.Mkdir(w.Dir + "/session")
	m := machine{
		"X":           w.Listen("unix", "@/tmp/.X11-unix/X77"),
		"Wayland":     w.Listen("unix", session+"/wayland-0"),
		"session bus": w.Listen("unix", session+"/bus"),
		"system bus":  w.Listen("unix", session+"/system"),
		"system log":  w.Listen("unix", session+"/log"),
	}
	bindFile(t, w, session+"/system", systemBus)
	replaceDevices(t, w)
	bindFile(t, w, session+"/log", "/dev/log")
	maps.Copy(w.Env, map[string]string{
		"DISPLAY": ":77", "WAYLAND_DISPLAY": "wayland-0", "XDG_RUNTIME_DIR": session,
		"DBUS_SESSION_BUS_ADDRESS": "unix:path=" + session + "/bus", "SCRATCH_GUARD": "kernel",
	})
	return m
}

// bindFile makes a file or a socket appear at a new path, which must be on one of the world's own mounts.
func bindFile(t *testing.T, w *world.World, source, target string) {
	t.Helper()
	require.NoError(t, w.Inside(func() error { return os.WriteFile(target, nil, 0o644) }))
	w.Mount(source, target, "", syscall.MS_BIND, "")
}

// replaceDevices gives the world a /dev without the real log, graphics cards and sound cards.
func replaceDevices(t *testing.T, w *world.World) {
	t.Helper()
	const dev = "/run/dev"
	require.NoError(t, w.Inside(func() error {
		return errors.Join(os.MkdirAll(dev+"/shm", 0o755), os.Symlink("/proc/self/fd", dev+"/fd"))
	}))
	w.Mount("tmpfs", dev+"/shm", "tmpfs", 0, "")
	for _, name := range []string{"null", "zero", "random", "urandom"} {
		bindFile(t, w, "/dev/"+name, dev+"/"+name)
	}
	w.Mount(dev, "/dev", "", syscall.MS_BIND|syscall.MS_REC, "")
}

// dialled names the sockets that have had a connection since the last call.
func (m machine) dialled(t *testing.T) (names []string) {
	t.Helper()
	for name, listener := range m {
		raw, err := listener.(*net.UnixListener).SyscallConn()
		require.NoError(t, err)
		require.NoError(t, raw.Control(func(fd uintptr) {
			// The socket does not block, so this takes only the connections that are waiting.
			for conn, _, err := syscall.Accept(int(fd)); err == nil; conn, _, err = syscall.Accept(int(fd)) {
				assert.NoError(t, syscall.Close(conn))
				names = append(names, name)
			}
		}))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
