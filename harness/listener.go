package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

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
