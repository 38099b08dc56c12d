package judge

import (
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/shm"
	"github.com/scratchkit/scratchkit/harness/internal/syspaths"
)

// ownsSharedMemory reports whether this run, or an app that it needs, has created an entry of /dev/shm.
func (c *Call) ownsSharedMemory(name string) (owns bool) {
	if c.policy.Root == "" {
		return c.created.holds(syspaths.Shm + "/" + name)
	}
	asSupervisor(func() {
		owns = shm.Owns(c.policy.Root, name) ||
			slices.ContainsFunc(c.policy.PeerRoots, func(root string) bool { return shm.Owns(root, name) })
	})
	return owns
}

// noteSharedMemory records a permitted call that creates or removes an entry of /dev/shm.
func (c *Call) noteSharedMemory(path string, u Use, missing bool) (refusal syscall.Errno) {
	switch name := shm.Name(path); {
	case name == "" || path != syspaths.Shm+"/"+name:
	case c.policy.Root == "":
		c.created.add(path)
	case u == Remove:
		asSupervisor(func() { shm.Removing(c.policy.Root, name) })
	case missing || u == Replace:
		asSupervisor(func() { refusal = ErrnoOf(shm.Creating(c.policy.Root, name, !missing)) })
	}
	return refusal
}

// asSupervisor calls f on another thread, because a worker's own may act as the program's user.
func asSupervisor(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}
