package app

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// A process is one boot of the app, with all that it starts.
type process struct {
	command.Process
	program string
	// logStart is the offset in the log at which its output starts.
	logStart int64
	began    time.Time
	// held has the inodes of its sockets when they were last read. Only a boot or a proof reads them.
	held map[uint64]bool
	// port and members are set by noteListener.
	port    int
	members []int
	// stopTook is set by stopWith.
	stopTook time.Duration

	// App.mu guards the rest.
	ready, recorded bool
	crash           error
}

func (p *process) ended() bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

// stopWith stops the process with another signal than its own, if sig is not 0 and the Runner can do that.
func (p *process) stopWith(sig syscall.Signal) {
	defer func(began time.Time) { p.stopTook = time.Since(began) }(time.Now())
	if supervisor, ok := p.Process.(interface{ StopWith(syscall.Signal) }); ok {
		supervisor.StopWith(sig)
	} else {
		p.Stop()
	}
}

// exitError describes any end of an app, for which an exit with 0 is a failure too.
func exitError(result command.Result) error { return cmp.Or(result.Err(), errors.New("exit code 0")) }

// listeners splits the listeners on a port, or on all for 0, into the app's and
// the rest. Both are empty where the system or the Runner cannot tell.
func (p *process) listeners(port int) (own, foreign []proc.Socket) {
	if p.PID() == 0 {
		return nil, nil
	}
	sockets := proc.Listeners(port)
	anyUnknown := func() bool {
		return slices.ContainsFunc(sockets, func(s proc.Socket) bool { return !p.held[s.Inode] })
	}
	if anyUnknown() {
		p.held = proc.HeldSockets(p.PID())
	}
	// The supervisor can see the descriptors of an app that runs as another account.
	if supervisor, ok := p.Process.(interface{ HeldSockets() map[uint64]bool }); ok && anyUnknown() {
		maps.Copy(p.held, supervisor.HeldSockets())
	}
	for _, s := range sockets {
		if p.held[s.Inode] {
			own = append(own, s)
		} else {
			foreign = append(foreign, s)
		}
	}
	return own, foreign
}

// wake returns a channel that delivers when the app calls listen, or nil if the guard does not see that.
func (p *process) wake() <-chan struct{} {
	if supervisor, ok := p.Process.(interface{ Listens() <-chan struct{} }); ok {
		return supervisor.Listens()
	}
	return nil
}

func reaches(address netip.AddrPort, sockets []proc.Socket) bool {
	return slices.ContainsFunc(sockets, func(s proc.Socket) bool { return s.Receives(address) })
}

// verify fails if a server that this run did not start could answer at address.
func (p *process) verify(address netip.AddrPort) error {
	if _, foreign := p.listeners(int(address.Port())); reaches(address, foreign) {
		return fmt.Errorf("%s is held by a server that this run did not start", address)
	}
	return nil
}

func (p *process) listens(address netip.AddrPort) bool {
	own, _ := p.listeners(int(address.Port()))
	return reaches(address, own)
}

// describeListeners returns a line about the ports that the app really opened.
func (p *process) describeListeners(port int) string {
	if port == 0 || p.PID() == 0 || runtime.GOOS != "linux" {
		return ""
	}
	own, _ := p.listeners(0)
	if len(own) == 0 {
		return fmt.Sprintf("\nthe app listens on no TCP port; its $PORT is %d", port)
	}
	var addresses []string
	advice := fmt.Sprintf(", not on its $PORT, %d; pass it that", port)
	for _, s := range own {
		addresses = append(addresses, s.Addr.String())
		if int(s.Addr.Port()) == port {
			advice = ""
		}
	}
	slices.Sort(addresses)
	return "\nthe app listens on " + strings.Join(slices.Compact(addresses), ", ") + advice
}

// A wrapper such as `sh -c 'server & other & wait'` outlives a server that crashes, so the tree's end does not show
// the crash. The closed port does.

// relistenTime is how long a wrapper may take to start its server again.
const relistenTime = time.Second

// noteListener remembers the port of a ready app that has several processes, if it listens there.
func (p *process) noteListener(port int) {
	if p.PID() == 0 {
		return
	}
	if members := proc.Descendants(p.PID()); len(members) > 1 && len(proc.Listeners(port)) > 0 {
		p.port, p.members = port, members
	}
}

// lostServer returns an error if the tree still runs, but one of its processes has ended and its port has closed.
func (p *process) lostServer() error {
	for deadline := time.Now().Add(relistenTime); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if p.ended() || !slices.ContainsFunc(p.members, proc.Exiting) || len(proc.Listeners(p.port)) > 0 {
			return nil
		}
	}
	return fmt.Errorf("died while it was in use: its server on port %d has ended, although other processes of it run",
		p.port)
}
