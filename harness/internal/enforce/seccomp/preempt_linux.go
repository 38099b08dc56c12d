package seccomp

import (
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Go's runtime stops a thread by sending it SIGURG, again 5 microseconds after each handler, until the thread has
// reached a safe point. A trapped return from the handler takes longer than that, so the next signal would always be
// waiting and the thread would never get there. So the sender waits for the monitor too. That makes a long run of
// signals rare, but not impossible: another worker can answer the sender first.

// tgkillFilter returns the filter's code for tgkill.
func tgkillFilter(traps callGroup) []bpf.Instruction {
	const process, signal = 0, 2
	ifPreempting := []bpf.Instruction{allow}
	if traps&trapHandlers != 0 {
		// The supervisor's confined thread may be stopping the monitor, which could then not answer.
		ifPreempting = append(ifLow(process, uint32(self), allow), notify)
	}
	return slices.Concat(
		[]bpf.Instruction{load(16 + 8*signal), bpf.JumpIf{Val: uint32(unix.SIGURG), SkipTrue: 1}, notify}, ifPreempting,
	)
}

// tgkill permits SIGURG, as the filter does where it need not trap that.
func tgkill(c *call) unix.Errno {
	if c.int(2) == int(unix.SIGURG) {
		return 0
	}
	c.Lock()
	return signals(2)(c)
}
