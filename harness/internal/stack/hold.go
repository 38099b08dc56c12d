package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// A Checkout is the directory whose removal ends a live stack.
type Checkout struct {
	path string
	info fs.FileInfo
}

// FindCheckout returns the top of the git checkout that holds an app's repo, or else the repo. A directory further down
// would not do, since a switch of branches may remove it for a while.
func FindCheckout(main *plan.App) (Checkout, error) {
	repo, err := app.Repo(main)
	if err != nil {
		return Checkout{}, err
	}
	c := Checkout{path: cmp.Or(yamltree.Checkout(repo), repo)}
	c.info, err = os.Stat(c.path)
	return c, err
}

// isRemoved also reports a checkout that another directory has replaced.
func (c Checkout) isRemoved() bool {
	now, err := os.Stat(c.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, c.info)
}

// SweepIfRemoved removes the caches of a checkout that is gone, once its stack has stopped.
func (s *Stack) SweepIfRemoved(ctx context.Context, c Checkout) {
	if c.isRemoved() {
		s.sweep(ctx)
	}
}

// Hold waits until the stack should stop: when ctx ends, when it is told to, when its checkout or its control socket is
// removed, when nobody has used it for the idle time unless that is 0, or when an app crashes unless the stack is
// detached.
func (s *Stack) Hold(outer context.Context, idle time.Duration, checkout Checkout) {
	ctx, cancel := context.WithCancel(outer)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	var crashed <-chan struct{}
	if !s.options.Detached {
		crashed = s.Died()
	}
	// An app that clears its root at every boot can still be held by a caller, who stops it.
	needsSocket := s.options.Detached || !s.lacksSocket()
	w := watch{idle: idle, visitors: &s.visitors, hasClient: s.hasClient, removed: func() string {
		if checkout.isRemoved() {
			return "its checkout, " + checkout.path + ","
		}
		if needsSocket && s.lacksSocket() {
			return "its control socket"
		}
		return ""
	}}
	if reason := w.await(ctx, crashed); reason != "" {
		s.Progress().Notice(reason)
	}
}

func (s *Stack) lacksSocket() bool {
	_, err := os.Lstat(s.main().Info().Control)
	return errors.Is(err, fs.ErrNotExist)
}

// A watch decides when a stack is no longer wanted.
type watch struct {
	idle      time.Duration
	visitors  *visitors
	hasClient func() bool
	// removed names something that the stack needs and that is gone, or returns "".
	removed func() string
}

const (
	lookEvery = time.Second
	// clientsEvery is less than the time for which browsers keep a connection open.
	clientsEvery = 30 * time.Second
)

// await returns why the stack is no longer wanted, or "" if ctx has ended or an app has crashed.
func (w watch) await(ctx context.Context, crashed <-chan struct{}) (reason string) {
	began, counted, missing := time.Now(), time.Now(), ""
	left := func() time.Duration { return w.idle - min(time.Since(began), w.visitors.idleFor()) }
	for {
		pause := lookEvery
		if w.idle > 0 {
			pause = min(pause, left())
		}
		select {
		case <-ctx.Done():
			return ""
		case <-crashed:
			return ""
		case <-time.After(pause):
		}
		// One look is not enough, as a directory may be moved away and back.
		before := missing
		if missing = w.removed(); missing != "" && missing == before {
			return missing + " was removed"
		}
		if w.idle == 0 || left() > 0 && time.Since(counted) < min(clientsEvery, w.idle/4) {
			continue
		}
		if counted = time.Now(); w.hasClient() {
			w.visitors.requests.add()()
		} else if left() <= 0 {
			return fmt.Sprintf("not used for %v", w.idle)
		}
	}
}

// hasClient reports whether a process outside the stack has a connection to one of its ports. Only Linux tells.
func (s *Stack) hasClient() bool {
	var ports []int
	for _, info := range s.Apps() {
		ports = slices.AppendSeq(ports, maps.Values(info.Ports))
	}
	sockets := proc.Connections()
	accepted := slices.DeleteFunc(slices.Clone(sockets), func(socket proc.Socket) bool {
		return !slices.Contains(ports, int(socket.Addr.Port()))
	})
	if len(accepted) == 0 {
		return false
	}
	held := s.heldSockets()
	// An end is an address and its peer's. A dual-stack socket shows an IPv4 address in IPv6's form.
	end := func(own, peer netip.AddrPort) [2]netip.AddrPort {
		unmap := func(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
		return [2]netip.AddrPort{unmap(own), unmap(peer)}
	}
	ownEnds := map[[2]netip.AddrPort]bool{}
	for _, socket := range sockets {
		ownEnds[end(socket.Addr, socket.Peer)] = held[socket.Inode]
	}
	// A connection between two apps that has closed since the first list would look like an outsider's.
	open := proc.Connections()
	return slices.ContainsFunc(accepted, func(socket proc.Socket) bool {
		return !ownEnds[end(socket.Peer, socket.Addr)] && slices.Contains(open, socket)
	})
}

// heldSockets returns the inodes of the sockets that the apps have open.
func (s *Stack) heldSockets() map[uint64]bool {
	held := map[uint64]bool{}
	for _, a := range s.All() {
		process, _ := a.Running()
		// The supervisor can also see the descriptors of an app that runs as another account.
		if supervisor, ok := process.(interface{ HeldSockets() map[uint64]bool }); ok {
			maps.Copy(held, supervisor.HeldSockets())
		}
	}
	return held
}
