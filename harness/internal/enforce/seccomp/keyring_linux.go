package seccomp

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// The kernel's keyrings hold the developer's Kerberos tickets and the keys of encrypted directories. A tree inherits
// the session's keyring and shares the user's, so it may change only the keys and keyrings that it has made.

// keyrings is guarded by the tree's lock.
type keyrings struct {
	// older holds the keys that existed at the tree's first call on any key, and so are not the tree's.
	older map[int]bool
	// sessions are the processes that have left the inherited session keyring, as su does.
	sessions []int
}

func (k *keyrings) listOnce() {
	if k.older != nil {
		return
	}
	k.older = map[int]bool{}
	_, _ = unix.KeyctlGetKeyringID(unix.KEY_SPEC_USER_KEYRING, false) // the user's keyrings appear at their first use
	text, _ := os.ReadFile("/proc/keys")                              // a kernel without it has no keys
	for line := range strings.Lines(string(text)) {
		serial, _, _ := strings.Cut(line, " ")
		if id, err := strconv.ParseInt(serial, 16, 32); err == nil {
			k.older[int(id)] = true
		}
	}
}

// isForeignKey takes a key's serial number, or one of the numbers that stand for the caller's keyrings.
func (c *call) isForeignKey(id int) bool {
	switch id {
	case unix.KEY_SPEC_USER_KEYRING, unix.KEY_SPEC_USER_SESSION_KEYRING:
		return true
	case unix.KEY_SPEC_SESSION_KEYRING:
		pid := proc.Leader(c.tid)
		return !slices.ContainsFunc(c.keyrings.sessions, func(s int) bool { return s == pid || judge.Below(pid, s) })
	}
	return c.keyrings.older[id]
}

func addKey(c *call) unix.Errno {
	c.keyrings.listOnce()
	if !c.isForeignKey(c.int(4)) {
		return 0
	}
	// Kerberos adds an empty keyring when it only looks for tickets, as PostgreSQL's client does at each connect.
	if kind, _ := c.mem.String(c.args[0], 32); kind == "keyring" {
		return unix.EACCES
	}
	return c.foreignObject("add_key")
}

// changedKeys maps each operation of keyctl that changes keys to the arguments that name them.
var changedKeys = map[int][]int{
	unix.KEYCTL_UPDATE: {1}, unix.KEYCTL_REVOKE: {1}, unix.KEYCTL_INVALIDATE: {1}, unix.KEYCTL_SET_TIMEOUT: {1},
	unix.KEYCTL_CHOWN: {1}, unix.KEYCTL_SETPERM: {1}, unix.KEYCTL_CLEAR: {1}, unix.KEYCTL_RESTRICT_KEYRING: {1},
	unix.KEYCTL_LINK: {2}, unix.KEYCTL_UNLINK: {2}, unix.KEYCTL_MOVE: {2, 3},
}

func keyctl(c *call) unix.Errno {
	k := &c.keyrings
	k.listOnce()
	switch c.int(0) {
	case unix.KEYCTL_JOIN_SESSION_KEYRING:
		k.sessions = slices.DeleteFunc(k.sessions, func(pid int) bool { return !judge.InTree(pid) })
		k.sessions = append(k.sessions, proc.Leader(c.tid))
	case unix.KEYCTL_SESSION_TO_PARENT:
		process, _ := c.process()
		if refusal := c.reach(process.Parent); refusal != 0 {
			return refusal
		}
		k.sessions = append(k.sessions, process.Parent)
	}
	if slices.ContainsFunc(changedKeys[c.int(0)], func(arg int) bool { return c.isForeignKey(c.int(arg)) }) {
		return c.foreignObject("keyctl")
	}
	return 0
}
