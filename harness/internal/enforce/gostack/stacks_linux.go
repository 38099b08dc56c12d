package gostack

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Blocked gives the stack of a thread that waits in a system call, and the
// stack pointer by which Ancestry finds its goroutine.
func (b *Binary) Blocked(tid int) (frames []Frame, sp uint64) {
	var fields []string
	// The kernel says "running" until the thread has gone to sleep.
	for try := 0; try < 200 && len(fields) < 3; try++ {
		data, err := os.ReadFile(proc.Path(tid, "syscall"))
		if err != nil {
			break
		}
		fields = strings.Fields(string(data))
		if len(fields) < 3 && try > 4 {
			time.Sleep(100 * time.Microsecond)
		}
	}
	if len(fields) >= 3 {
		sp, _ = strconv.ParseUint(fields[len(fields)-2], 0, 64)
		pc, _ := strconv.ParseUint(fields[len(fields)-1], 0, 64)
		if frames = b.unwind(sp, pc, false); len(frames) > 0 {
			return frames, sp
		}
	}
	// A thread in C code uses another stack. Its goroutine has saved the position at which it called C.
	for _, g := range b.goroutines() {
		if g.thread != 0 && slices.Contains(readWords(b.mem, g.thread, mWords), uint64(tid)) {
			return b.unwind(g.sp, g.pc, true), g.sp
		}
	}
	return nil, 0
}

// Ancestry tells who started the goroutine whose stack holds sp. It returns the go statement that started it, then
// the current stack of the goroutine that ran that statement, then the same two for that goroutine, and so on.
func (b *Binary) Ancestry(sp uint64) [][]Frame {
	all := b.goroutines()
	at := slices.IndexFunc(all, func(g goroutine) bool { return g.low <= sp && sp < g.high && g.status != statusDead })
	var stacks [][]Frame
	for at >= 0 && len(stacks) < 64 {
		child := all[at]
		stacks = append(stacks, b.framesAt(child.createdAt-1))
		at = slices.IndexFunc(all, func(g goroutine) bool { return g.id == child.parent && g.id != 0 })
		if at >= 0 {
			stacks = append(stacks, b.stackOf(all[at], 20))
		}
	}
	return stacks
}

// Stacks gives the stack of every goroutine that is not running just now.
func (b *Binary) Stacks() [][]Frame {
	var stacks [][]Frame
	for _, g := range b.goroutines() {
		stacks = append(stacks, b.stackOf(g, 1))
	}
	return stacks
}

// stackOf returns nil for a goroutine that is still running after waitMillis, because its saved position is stale.
func (b *Binary) stackOf(g goroutine, waitMillis int) []Frame {
	for ; g.status == statusRunning && waitMillis > 0; waitMillis-- {
		time.Sleep(time.Millisecond)
		g = b.goroutine(g.address)
	}
	if g.status == statusRunning || g.status == statusDead {
		return nil
	}
	return b.unwind(g.sp, g.pc, true)
}
