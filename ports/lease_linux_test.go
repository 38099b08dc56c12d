//go:build integration

package ports

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/testdata/ci"
)

// quietBand returns unused ports away from the default band and the ephemeral
// range. It leases the port below them, to keep other copies of this test out.
func quietBand(t *testing.T, size int) Band {
	t.Helper()
	t.Setenv("DEV_PORT_WEB", "")
blocks:
	for base := 21000; base < 32000; base += 600 {
		for port := base + 1; port <= base+size; port++ {
			if probe(port) != nil {
				continue blocks
			}
		}
		if block, err := take(base, Request{Name: t.Name()}); err == nil {
			t.Cleanup(func() { assert.NoError(t, block.Release()) })
			return Band{base + 1, base + size}
		}
	}
	require.FailNow(t, "no quiet block of ports")
	return Band{}
}

func mustLease(t *testing.T, r *Registry, name string) *Lease {
	t.Helper()
	lease, err := r.Lease(t.Context(), Request{Name: name, Holder: name + " in /repo"})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, lease.Release()) })
	return lease
}

func listen(t *testing.T, network, host string, port int) net.Listener {
	t.Helper()
	l, err := net.Listen(network, net.JoinHostPort(host, strconv.Itoa(port)))
	if errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL) {
		ci.Skip(t, "this machine has no IPv6 loopback")
	}
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func TestOverrideComesBeforeRegistryBeforeBand(t *testing.T) {
	b := quietBand(t, 5)
	r := &Registry{Band: b, Entries: []Entry{{Name: "web", Port: b.Start}}}
	assert.Equal(t, b.Start+1, mustLease(t, r, "unlisted").Port)

	first := mustLease(t, r, "web")
	assert.Equal(t, b.Start, first.Port)
	assert.Empty(t, first.Notice)

	second := mustLease(t, r, "web")
	assert.Equal(t, b.Start+2, second.Port)
	assert.Equal(t, fmt.Sprintf(`port %d, registered for "web", is leased by web in /repo (pid %d); using %d`,
		b.Start, os.Getpid(), second.Port), second.Notice)

	require.NoError(t, first.Release())
	assert.Equal(t, b.Start, mustLease(t, r, "web").Port)

	t.Setenv("DEV_PORT_WEB", strconv.Itoa(b.End))
	assert.Equal(t, b.End, mustLease(t, r, "web").Port)
}

func TestACheckoutGetsItsUsualPortsInWhateverOrderItAsks(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e", "f"}
	registry := &Registry{Band: quietBand(t, len(names)+1)} // so narrow that hashes collide
	leaseAll := func(checkout string, order iter.Seq2[int, string]) map[string]int {
		got := map[string]int{}
		for _, name := range order {
			lease := mustLease(t, registry.For(checkout, names), name)
			defer lease.Release() //nolint:errcheck // mustLease checks it
			got[name] = lease.Port
		}
		return got
	}
	usual := leaseAll("/src/app", slices.All(names))
	assert.Equal(t, usual, leaseAll("/src/app", slices.Backward(names)))
	assert.NotEqual(t, usual, leaseAll("/src/worktree", slices.All(names)))

	listen(t, "tcp4", "127.0.0.1", usual["a"])
	moved := leaseAll("/src/app", slices.All(names))
	assert.NotEqual(t, usual["a"], moved["a"])
	moved["a"] = usual["a"]
	assert.Equal(t, usual, moved, "only the name whose port is taken moves")
}

func TestUnusableOverrideIsAConfigErrorThatNamesTheHolder(t *testing.T) {
	b := quietBand(t, 3)
	r := &Registry{File: "p.yaml", Band: b, Entries: []Entry{{Name: "docs", Port: b.Start, Line: 4}}}
	leased := mustLease(t, r, "api").Port
	listen(t, "tcp4", "127.0.0.1", b.End)
	for value, want := range map[string]string{
		"http":                "not a port",
		"0":                   "out of range",
		strconv.Itoa(b.Start): `registered to "docs" (p.yaml:4)`,
		strconv.Itoa(leased):  "leased by api in /repo",
		strconv.Itoa(b.End):   fmt.Sprintf("in use by %s (pid %d)", processName("self"), os.Getpid()),
	} {
		t.Setenv("DEV_PORT_WEB", value)
		_, err := r.Lease(t.Context(), Request{Name: "web"})
		assert.ErrorAs(t, err, new(*ConfigError))
		assert.ErrorContains(t, err, "DEV_PORT_WEB")
		assert.ErrorContains(t, err, want)
	}
	assert.False(t, Inspect(t.Context(), b.End).Leased, "a refusal must leave no lease")
}

func TestListenerOnAnyAddressMakesAPortBusy(t *testing.T) {
	for host, network := range map[string]string{"127.0.0.1": "tcp4", "127.0.0.2": "tcp4", "0.0.0.0": "tcp4",
		"::1": "tcp6", "::": "tcp6"} {
		t.Run(host, func(t *testing.T) {
			b := quietBand(t, 2)
			listen(t, network, host, b.Start)
			assert.Equal(t, b.End, mustLease(t, &Registry{Band: b}, "web").Port)
			use := Inspect(t.Context(), b.Start)
			assert.True(t, use.Busy)
			assert.Contains(t, use.Holder, fmt.Sprintf("(pid %d)", os.Getpid()))
		})
	}
}

func TestLeaseLastsWhileItsServerComesAndGoes(t *testing.T) {
	b := quietBand(t, 1)
	r := &Registry{Band: b}
	lease := mustLease(t, r, "web")
	server := listen(t, "tcp4", "127.0.0.1", lease.Port)
	holder := fmt.Sprintf("web in /repo (pid %d)", os.Getpid())
	assert.Equal(t, Use{Leased: true, Busy: true, Holder: holder}, Inspect(t.Context(), lease.Port))

	// The side that closes first is left in TIME_WAIT.
	client, err := net.Dial("tcp4", server.Addr().String())
	require.NoError(t, err)
	conn, err := server.Accept()
	require.NoError(t, err)
	require.NoError(t, errors.Join(conn.Close(), client.Close(), server.Close()))
	assert.Equal(t, Use{Leased: true, Holder: holder}, Inspect(t.Context(), lease.Port))

	_, err = r.Lease(t.Context(), Request{Name: "web"})
	assert.ErrorContains(t, err, "has no free port")
	assert.NotErrorAs(t, err, new(*ConfigError))

	require.NoError(t, lease.Release())
	assert.Equal(t, Use{}, Inspect(t.Context(), lease.Port))
	assert.Equal(t, b.Start, mustLease(t, r, "web").Port)
}

func TestConcurrentLeasesNeverShareAPort(t *testing.T) {
	const count = 200
	r := &Registry{Band: quietBand(t, count)}
	leases := make([]*Lease, count)
	var group errgroup.Group
	for i := range leases {
		group.Go(func() (err error) {
			leases[i], err = r.Lease(t.Context(), Request{Name: "web"})
			return err
		})
	}
	require.NoError(t, group.Wait())
	seen := map[int]bool{}
	for _, lease := range leases {
		seen[lease.Port] = true
		assert.NoError(t, lease.Release())
	}
	assert.Len(t, seen, count)
}

func TestScanNeverContactsAHolderAndASilentOneIsStillNamed(t *testing.T) {
	b := quietBand(t, 2)
	silent, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(silent)
	require.NoError(t, unix.Bind(silent, &unix.SockaddrUnix{Name: socketName(b.Start)}))
	require.NoError(t, unix.Listen(silent, 0))

	assert.Equal(t, b.End, mustLease(t, &Registry{Band: b}, "web").Port)
	_, _, err = unix.Accept(silent)
	assert.ErrorIs(t, err, unix.EAGAIN)

	assert.Contains(t, Inspect(t.Context(), b.Start).Holder, fmt.Sprintf("(pid %d)", os.Getpid()))
	assert.Equal(t, Use{Leased: true}, Inspect(t.Context(), b.Start), "its queue is full by now")
}

func TestTooFewDescriptorsIsNotMistakenForABusyPort(t *testing.T) {
	r := &Registry{Band: quietBand(t, 3)}
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	// With none to spare the lock fails; with one, the probe.
	for spare := range uint64(2) {
		lowest, err := unix.Dup(0)
		require.NoError(t, err)
		unix.Close(lowest)
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{
			Cur: uint64(lowest) + spare, Max: limit.Max,
		}))
		_, err = r.Lease(t.Context(), Request{Name: "web"})
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
		assert.ErrorIs(t, err, unix.EMFILE)
	}
	assert.Equal(t, r.Band.Start, mustLease(t, r, "web").Port)
}

func TestMissingAddressFamilyIsNotBusy(t *testing.T) {
	for _, errno := range []error{unix.EAFNOSUPPORT, unix.EPROTONOSUPPORT, unix.EADDRNOTAVAIL} {
		assert.NoError(t, classifyBindError(os.NewSyscallError("socket", errno)))
	}
}

func TestCancelledContextLeasesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := new(Registry).Lease(ctx, Request{Name: "web"})
	assert.ErrorIs(t, err, context.Canceled)
}
