package harness

import (
	"fmt"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// listeners splits the listeners on a port, or on all for 0, into the tree's and
// the rest. Both are empty where the system or the Runner cannot tell.
func (p *process) listeners(port int) (own, foreign []proc.Socket) {
	if p.PID() == 0 {
		return nil, nil
	}
	sockets := proc.Listeners(port)
	unproven := func() bool { return slices.ContainsFunc(sockets, func(s proc.Socket) bool { return !p.held[s.Inode] }) }
	if unproven() {
		p.held = proc.HeldSockets(p.PID())
	}
	// The supervisor can see the descriptors of an app that runs as another account.
	if supervisor, ok := p.Process.(interface{ HeldSockets() map[uint64]bool }); ok && unproven() {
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

// wake delivers when the tree calls listen. It is nil if nothing would tell.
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

// listening is a line about the ports that the app really opened.
func (p *process) listening(port int) string {
	if p.PID() == 0 || runtime.GOOS != "linux" {
		return ""
	}
	own, _ := p.listeners(0)
	if len(own) == 0 {
		return fmt.Sprintf("\nthe app listens on no TCP port; its $PORT is %d", port)
	}
	var addresses []string
	advice := fmt.Sprintf(", not on its $PORT, %d; pass it that", port)
	for _, s := range own {
		if addresses = append(addresses, s.Addr.String()); int(s.Addr.Port()) == port {
			advice = ""
		}
	}
	slices.Sort(addresses)
	return "\nthe app listens on " + strings.Join(slices.Compact(addresses), ", ") + advice
}
