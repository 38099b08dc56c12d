package gostack

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// Indexes of words in the runtime's g and m that assembly code relies on, so they stay put.
const (
	gLow    = 0
	gHigh   = 1
	gThread = 6
	gSP     = 7
	gPC     = 8
	gSelf   = 9
	gWords  = 56
	mWords  = 12

	statusRunning = 2
	statusDead    = 6
	maxGoroutines = 50_000
	maxDepth      = 200
)

// layout holds what differs between Go versions, measured on the main goroutine.
type layout struct {
	all       uint64 // address of the slice runtime.allgs
	id, start int    // words of goid and startpc
}

// goroutine is what is needed of a g.
type goroutine struct {
	address, low, high, thread, sp, pc uint64
	id, parent, createdAt, status      uint64
}

// unwind follows a stack by the frame sizes in the table. It also gives the inlined calls.
func (b *Binary) unwind(sp, pc uint64, returned bool) []Frame {
	var frames []Frame
	for range maxDepth {
		at := pc
		if returned {
			at-- // the call, not the instruction after it
		}
		f, ok := b.function(at)
		if !ok {
			break
		}
		size := b.value(f, funcFrameSize, at)
		frames = append(frames, b.framesAt(at)...)
		if size < 0 || frames[len(frames)-1].Func == "runtime.goexit" {
			break
		}
		switch {
		case runtime.GOARCH == "amd64":
			pc, _ = b.mem.Word(sp + uint64(size))
			sp += uint64(size) + 8
		case size > 0:
			pc, _ = b.mem.Word(sp)
			sp += uint64(size)
		default:
			// A leaf keeps its return address in a register, so skip its caller by the frame pointer.
			pc, _ = b.mem.Word(sp)
			sp, _ = b.mem.Word(sp - 8)
			sp += 8
		}
		returned = true
	}
	return frames
}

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
		if fields = strings.Fields(string(data)); len(fields) < 3 && try > 4 {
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
	// In C code the thread is on another stack, and its goroutine has saved where it left off.
	for _, g := range b.goroutines() {
		if g.thread != 0 && slices.Contains(readWords(b.mem, g.thread, mWords), uint64(tid)) {
			return b.unwind(g.sp, g.pc, true), g.sp
		}
	}
	return nil, 0
}

// Ancestry gives, for the goroutine whose stack holds sp and then for each of
// its ancestors, the go statement that started it and its parent's present stack.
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

// stackOf waits some milliseconds for a running goroutine to park: until then its position is stale.
func (b *Binary) stackOf(g goroutine, patience int) []Frame {
	for ; g.status == statusRunning && patience > 0; patience-- {
		time.Sleep(time.Millisecond)
		g = b.goroutine(g.address)
	}
	if g.status == statusRunning || g.status == statusDead {
		return nil
	}
	return b.unwind(g.sp, g.pc, true)
}

func (b *Binary) goroutines() []goroutine {
	if b.layout == nil {
		b.layout = b.measure()
	}
	header := readWords(b.mem, b.layout.all, 2)
	if header == nil {
		return nil
	}
	var all []goroutine
	for _, address := range readWords(b.mem, header[0], int(min(header[1], maxGoroutines))) {
		all = append(all, b.goroutine(address))
	}
	return all
}

func (b *Binary) goroutine(address uint64) goroutine {
	w := readWords(b.mem, address, gWords)
	if w == nil {
		return goroutine{status: statusDead}
	}
	const scanning = 0x1000
	return goroutine{
		address: address, low: w[gLow], high: w[gHigh], thread: w[gThread], sp: w[gSP], pc: w[gPC],
		id: w[b.layout.id], status: w[b.layout.id-1] & 0xffffffff &^ scanning,
		parent: w[b.layout.start-3], createdAt: w[b.layout.start-2],
	}
}

// measure finds runtime.allgs, a slice in the zeroed data that starts with the
// main goroutine, and on that goroutine the fields whose values are known.
func (b *Binary) measure() *layout {
	const step = 64 << 10
	for at, end := b.module[modBSS], b.module[modBSSEnd]; at < end; at += step {
		w := readWords(b.mem, at, int(min(end-at, step+16)/8))
		for i := 0; i+2 < len(w); i++ {
			if w[i] == 0 || w[i+1] < 2 || w[i+1] > w[i+2] || w[i+2] > 1<<24 {
				continue
			}
			// With cgo, the goroutine of an extra thread may come first.
			for _, address := range readWords(b.mem, w[i], 2) {
				if l := b.measureMain(address); l != nil {
					l.all = at + uint64(i)*8
					return l
				}
			}
		}
	}
	return &layout{}
}

func (b *Binary) measureMain(address uint64) *layout {
	g := readWords(b.mem, address, gWords)
	if g == nil || g[gSelf] != address {
		return nil
	}
	var l layout
	for i := gSelf + 4; i < gWords; i++ {
		// stktopsp lies three words before goid.
		if top := g[i-3]; l.id == 0 && g[i] == 1 && top <= g[gHigh] && g[gHigh]-top < 256 {
			l.id = i
		}
		if f, ok := b.function(g[i]); ok && l.id != 0 && f.entry == g[i] && b.framesAt(g[i])[0].Func == "runtime.main" {
			l.start = i
			return &l
		}
	}
	return nil
}
