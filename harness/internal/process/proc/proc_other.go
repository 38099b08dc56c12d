//go:build !linux

package proc

// OwnTag is the tag that this process has inherited.
func OwnTag() Tag { return 0 }

// ApplyToSelf tags this process and all that it starts.
func (Tag) ApplyToSelf() {}

// End kills the processes that have the tag, and counts them.
func (Tag) End() (int, error) { return 0, nil }

// Listeners lists the TCP listeners on a port, or on every port for 0.
func Listeners(int) []Socket { return nil }

// Connections lists the established TCP connections, once for each end that is on this machine.
func Connections() []Socket { return nil }

// HeldSockets returns the inodes of the sockets that the processes below pid have open.
func HeldSockets(int) map[uint64]bool { return nil }

// Descendants lists every process below pid, parents first.
func Descendants(int) []int { return nil }

// Exiting reports whether a process is gone, or will never run its own code again. If that is uncertain, it reports
// false.
func Exiting(int) bool { return false }
