package judge

import (
	"errors"
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

// ownsTemporary reports whether this run, or an app that it needs, has created an entry of a temporary directory.
func (c *Call) ownsTemporary(entry string) (owns bool) {
	if c.policy.Root == "" {
		return c.created.holds(entry)
	}
	asSupervisor(func() {
		owns = shm.Owns(c.policy.Root, entry) ||
			slices.ContainsFunc(c.policy.PeerRoots, func(root string) bool { return shm.Owns(root, entry) })
	})
	return owns
}

// noteTemporary records a permitted call that creates or removes an entry of a temporary directory. If someone else
// has created the entry meanwhile, taken is set and the call must be judged again.
func (c *Call) noteTemporary(path string, u Use, missing bool) (refusal syscall.Errno, taken bool) {
	switch {
	case shm.Entry(path) != path:
	case c.policy.Root == "":
		c.created.add(path, false)
	case u == Remove:
		asSupervisor(func() { shm.Removing(c.policy.Root, path) })
	case missing || u == Replace:
		asSupervisor(func() {
			err := shm.Creating(c.policy.Root, path, !missing)
			refusal, taken = ErrnoOf(err), errors.Is(err, shm.ErrTaken)
		})
	}
	return refusal, taken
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
