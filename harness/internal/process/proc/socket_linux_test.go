package proc

import (
	"crypto/rand"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func inodeOf(t *testing.T, socket any) (inode uint64) {
	raw, err := socket.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { inode, err = SocketInode(os.Getpid(), int(fd)) }))
	require.NoError(t, err)
	return inode
}

func TestAGrandchildsListenerIsFoundAndHeld(t *testing.T) {
	c, other := startChild(t, "parent listen"), startChild(t, "parent wait")
	address := netip.MustParseAddrPort(c.line)
	found := Listeners(int(address.Port()))
	require.Len(t, found, 1)
	assert.Equal(t, address, found[0].Addr)
	assert.Contains(t, Listeners(0), found[0])
	assert.Contains(t, readProcNet(TCPListening, unix.AF_INET), found[0], "the fallback agrees")
	assert.True(t, HeldSockets(c.pid)[found[0].Inode])
	assert.False(t, HeldSockets(other.pid)[found[0].Inode])
}

func TestAConnectionHasItsPeer(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp4", listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	own, peer := conn.LocalAddr().String(), listener.Addr().String()
	want := Socket{netip.MustParseAddrPort(own), netip.MustParseAddrPort(peer), inodeOf(t, conn)}
	assert.Contains(t, Connections(), want)
	assert.Contains(t, readProcNet(tcpEstablished, unix.AF_INET), want)
}

func TestAUDPSocketIsNoListener(t *testing.T) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	want := Socket{Addr: netip.MustParseAddrPort(conn.LocalAddr().String()), Inode: inodeOf(t, conn)}
	assert.Contains(t, Sockets(UDP, int(want.Addr.Port())), want)
	assert.Contains(t, readProcNet(UDP, unix.AF_INET), want)
	assert.NotContains(t, Listeners(0), want)
}

func TestAbstractSocketsMatchesTheWholeName(t *testing.T) {
	name := "@" + rand.Text()
	inodes := map[string]uint64{}
	for _, name := range []string{name, name + "x", "@other " + name, name + "\x00 x"} {
		listener, err := net.Listen("unix", name)
		require.NoError(t, err)
		defer listener.Close()
		inodes[name] = inodeOf(t, listener)
	}
	for name, inode := range inodes {
		assert.Equal(t, []uint64{inode}, AbstractSockets(name), "%q", name)
	}
}

func TestReceives(t *testing.T) {
	for _, c := range []struct {
		bound, to string
		want      bool
	}{
		{"127.0.0.1:80", "127.0.0.1:80", true},
		{"127.0.0.1:80", "127.0.0.1:81", false},
		{"127.0.0.1:80", "127.0.0.2:80", false},
		{"127.0.0.1:80", "0.0.0.0:80", true},
		{"127.0.0.1:80", "[::ffff:127.0.0.1]:80", true},
		{"0.0.0.0:80", "127.0.0.2:80", true},
		{"0.0.0.0:80", "[::1]:80", false},
		{"[::]:80", "127.0.0.1:80", true},
		{"[::1]:80", "[::]:80", true},
		{"[::1]:80", "127.0.0.1:80", false},
	} {
		socket := Socket{Addr: netip.MustParseAddrPort(c.bound)}
		assert.Equal(t, c.want, socket.Receives(netip.MustParseAddrPort(c.to)), "%+v", c)
	}
}
