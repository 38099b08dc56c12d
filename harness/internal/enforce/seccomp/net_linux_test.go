//go:build amd64 || arm64

package seccomp

import (
	"net/netip"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

func TestADialIsJudgedByWhoHoldsThePortNow(t *testing.T) {
	for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_DGRAM} {
		r := newRig(t, standard)
		fd, port := r.bind(kind, 0, true)
		_ = unix.Listen(fd, 1) // a datagram socket does not listen
		assert.Zero(t, r.dial(kind, loopback(port)))

		unix.Close(fd)
		want := map[int]unix.Errno{unix.SOCK_STREAM: unix.ECONNREFUSED}[kind]
		assert.Equal(t, want, r.dial(kind, loopback(port)))

		stranger, _ := r.bind(kind, port, false)
		_ = unix.Listen(stranger, 1)
		assert.Equal(t, unix.EACCES, r.dial(kind, loopback(port)))
		unix.Close(stranger)
		r.tree.End()
		assert.Equal(t, []string{"connect " + loopbackTarget(port) + ": socket that someone else opened"}, r.found())
	}
}

func TestAUnixSocketIsTheTreesOnlyIfItBoundIt(t *testing.T) {
	r := newRig(t, func(p *decision.Policy) { p.Strictness = guard.Standard })
	for name, watched := range map[string]bool{
		"@" + r.dir + "/ours": true, "@" + r.dir + "/theirs": false,
		r.checkout + "/a": true, r.checkout + "/b": false,
	} {
		address := raw(familyUnix, name)
		if name[0] == '@' {
			address[2] = 0
		}
		fd, want := r.socket(unix.AF_UNIX, unix.SOCK_STREAM), unix.EACCES
		defer unix.Close(fd)
		if watched {
			require.Zero(t, r.ask(unix.SYS_BIND, fd, address, len(address)))
			want = 0
		}
		require.NoError(t, unix.Bind(fd, &unix.SockaddrUnix{Name: name}))
		assert.Equal(t, want, r.dial(unix.SOCK_STREAM, address), name)
	}
	assert.Len(t, r.found(), 2)
}

func TestEveryDestinationOfAMessageIsJudged(t *testing.T) {
	r := newRig(t, standard)
	own, ownPort := r.bind(unix.SOCK_DGRAM, 0, true)
	stranger, strangerPort := r.bind(unix.SOCK_DGRAM, 0, false)
	defer unix.Close(own)
	defer unix.Close(stranger)
	headers := make([]byte, 3*64)
	for i, port := range []int{ownPort, strangerPort} {
		native.PutUint64(headers[64*(i+1):], r.pointerTo(loopback(port)))
		native.PutUint32(headers[64*(i+1)+8:], 16)
	}
	assert.Zero(t, r.ask(unix.SYS_SENDMMSG, own, headers, 2))
	assert.Equal(t, unix.EACCES, r.ask(unix.SYS_SENDMMSG, own, headers, 3))
	assert.Equal(t, unix.EACCES, r.ask(unix.SYS_SENDMSG, own, headers[128:]))
	assert.Equal(t, unix.EACCES, r.ask(unix.SYS_SENDTO, own, 0, 0, 0, loopback(strangerPort), 16))
}

func TestADialToNobodyCountsUnlessTheTreeBindsThePortLater(t *testing.T) {
	r := newRig(t, standard)
	// Bound sockets that do not listen keep other processes off these ports.
	first, early := r.bind(unix.SOCK_STREAM, 0, false)
	second, never := r.bind(unix.SOCK_STREAM, 0, false)
	defer unix.Close(second)
	for _, port := range []int{early, never, never} {
		assert.Equal(t, unix.ECONNREFUSED, r.dial(unix.SOCK_STREAM, loopback(port)))
	}
	unix.Close(first)
	fd, _ := r.bind(unix.SOCK_STREAM, early, true)
	unix.Close(fd)
	assert.Empty(t, r.found())

	for _, number := range []int{early, never} {
		r.tree.AnnouncePending(decision.NetAccess{Addr: netip.MustParseAddrPort(loopbackTarget(number))})
	}
	require.NotEmpty(t, r.heard)
	assert.True(t, r.heard[0].Pending)
	assert.Equal(t, loopbackTarget(never), r.heard[0].Target)

	r.tree.End()
	count := 0
	for _, v := range r.Findings().Violations {
		assert.Equal(t, loopbackTarget(never), v.Target)
		assert.False(t, v.Pending)
		count += v.Count
	}
	assert.Equal(t, 2, count)
}

func TestAResolverMayProbeLoopbackButNotReachAStranger(t *testing.T) {
	r := newRig(t, nil)
	assert.Zero(t, r.dial(unix.SOCK_DGRAM, loopback(65535)), "musl")
	assert.Zero(t, r.dial(unix.SOCK_DGRAM, loopback(0)), "glibc")
	stranger, _ := r.bind(unix.SOCK_DGRAM, 65535, false)
	defer unix.Close(stranger)
	assert.Equal(t, unix.ENETUNREACH, r.dial(unix.SOCK_DGRAM, loopback(65535)))
	r.tree.End()
	assert.Empty(t, r.found())
}

func TestAnAddressThatTheKernelIgnoresIsNotJudged(t *testing.T) {
	r := newRig(t, standard)
	fd, _ := r.bind(unix.SOCK_STREAM, 0, true)
	stranger, port := r.bind(unix.SOCK_STREAM, 0, false)
	defer unix.Close(fd)
	defer unix.Close(stranger)
	require.NoError(t, unix.Listen(stranger, 1))
	assert.Zero(t, r.ask(unix.SYS_SENDTO, fd, 0, 0, 0, loopback(port), 0))
	assert.Zero(t, r.ask(unix.SYS_SENDTO, fd, 0, 0, 0, loopback(port), 16))
	assert.Equal(t, unix.EACCES, r.ask(unix.SYS_SENDTO, fd, 0, 0, unix.MSG_FASTOPEN, loopback(port), 16))
}

func TestAClosedPortIsKnownOnKernelsThatDoNotListBoundSockets(t *testing.T) {
	// Without sock_diag the monitor reads /proc/net/tcp, which lists as little as sock_diag did before Linux 6.5.
	for _, refused := range []int{unix.SYS_SOCKET, unix.SYS_PIDFD_GETFD} {
		r := newRig(t, standard)
		onOwnThread(func() {
			assert.NoError(t, refuse(unix.SYS_SOCKET, unix.EPERM, 0, unix.AF_NETLINK))
			if refused == unix.SYS_PIDFD_GETFD {
				assert.NoError(t, refuse(refused, unix.EPERM))
			}
			fd, port := r.bind(unix.SOCK_STREAM, 0, true)
			unix.Close(fd)
			assert.Equal(t, unix.ECONNREFUSED, r.dial(unix.SOCK_STREAM, loopback(port)))
			r.tree.End()
			assert.Empty(t, r.found())

			other, port := r.bind(unix.SOCK_STREAM, 0, false)
			defer unix.Close(other)
			r.dial(unix.SOCK_STREAM, loopback(port))
			r.tree.End()
			assert.Len(t, r.found(), 1)
		})
	}
}

func TestABindThatFailsDoesNotMakeASocketTheTrees(t *testing.T) {
	r := newRig(t, func(p *decision.Policy) {
		p.Lease, p.Grant.Write = true, []string{filepath.Dir(p.Own[0]) + "/other"}
	})
	address, stranger := raw(familyUnix, r.dir+"/other/s"), r.socket(unix.AF_UNIX, unix.SOCK_STREAM)
	defer unix.Close(stranger)
	require.NoError(t, unix.Bind(stranger, &unix.SockaddrUnix{Name: r.dir + "/other/s"}))
	assert.Equal(t, unix.EADDRINUSE, r.ask(unix.SYS_BIND, stranger, address, len(address)))
	assert.Equal(t, unix.EACCES, r.dial(unix.SOCK_STREAM, address))
}
