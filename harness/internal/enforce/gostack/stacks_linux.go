package gostack

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Blocked returns the stack of a thread that waits in a system call, and the stack pointer by which Ancestry finds its
// goroutine.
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

// Stacks returns the stack of every goroutine that is not running just now.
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

const (
	pageSize = 4096
	maxPages = 1024
)

var native = binary.NativeEndian

// readWords returns nil if any of the n words cannot be read.
func readWords(mem proc.Memory, addr uint64, n int) []uint64 {
	buf := make([]byte, n*8)
	if mem.Read(addr, buf) != nil {
		return nil
	}
	words := make([]uint64, n)
	for i := range words {
		words[i] = native.Uint64(buf[i*8:])
	}
	return words
}

// byteAt reads the tables, which never change, through a cache. It returns 0 for an unreadable address.
func (b *Binary) byteAt(addr uint64) byte {
	page, ok := b.pages[addr/pageSize]
	if !ok {
		if len(b.pages) >= maxPages {
			clear(b.pages)
		}
		page = make([]byte, pageSize)
		if b.mem.Read(addr/pageSize*pageSize, page) != nil {
			return 0
		}
		b.pages[addr/pageSize] = page
	}
	return page[addr%pageSize]
}

func (b *Binary) uint32At(addr uint64) uint64 {
	return uint64(native.Uint32([]byte{b.byteAt(addr), b.byteAt(addr + 1), b.byteAt(addr + 2), b.byteAt(addr + 3)}))
}

func (b *Binary) stringAt(addr uint64) string {
	var text []byte
	for ; b.byteAt(addr) != 0 && len(text) < pageSize; addr++ {
		text = append(text, b.byteAt(addr))
	}
	return string(text)
}

func (b *Binary) varintAt(addr *uint64) (v uint64) {
	for shift := 0; shift < 35; shift += 7 {
		c := b.byteAt(*addr)
		*addr++
		v |= uint64(c&0x7f) << shift
		if c < 0x80 {
			break
		}
	}
	return v
}

// These are the indexes of words in the runtime's g and m structs. Assembly code relies on them, so they do not change.
const (
	gLow    = 0
	gHigh   = 1
	gThread = 6
	gSP     = 7
	gPC     = 8
	gSelf   = 9
	gWords  = 80 // more than a g has
	mWords  = 12

	statusRunning = 2
	statusDead    = 6
	maxGoroutines = 50_000
)

// goroutine holds the fields that we need of the runtime's g. low and high are the bounds of its stack.
type goroutine struct {
	address, low, high, thread, sp, pc uint64
	id, parent, createdAt, status      uint64
}

func (b *Binary) goroutines() []goroutine {
	if b.layout == nil {
		found := b.findLayout()
		if !b.readable() {
			return nil
		}
		b.layout = found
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
	l := b.layout
	w := readWords(b.mem, address, 1+max(gSelf, l.id, l.status, l.parent, l.createdAt))
	if w == nil {
		return goroutine{status: statusDead}
	}
	const scanning = 0x1000
	return goroutine{
		address: address, low: w[gLow], high: w[gHigh], thread: w[gThread], sp: w[gSP], pc: w[gPC],
		id: w[l.id], status: w[l.status] & 0xffffffff &^ scanning,
		parent: w[l.parent], createdAt: w[l.createdAt],
	}
}

const maxDepth = 200

// unwind lists the calls on a stack, innermost first and with the inlined ones. returned says that pc is a return
// address.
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
		for _, frame := range b.framesAt(at) {
			frame.sp = sp
			frames = append(frames, frame)
		}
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

// TestName returns t.Name() of the test whose goroutine has these frames, or "".
func (b *Binary) TestName(frames []Frame) string {
	i := slices.IndexFunc(frames, func(f Frame) bool { return f.Func == "testing.tRunner" })
	if i < 0 || i+1 == len(frames) {
		return ""
	}
	// tRunner keeps its first argument, the *testing.T, at the bottom of its caller's frame.
	slot := frames[i+1].sp
	if runtime.GOARCH != "amd64" {
		slot += 8 // past the saved link register
	}
	t, _ := b.mem.Word(slot)
	// The place of the field name depends on the Go version. It is the first string that looks like a test's name.
	const searchedWords, longestName = 48, 4096
	words := readWords(b.mem, t, searchedWords)
	for i := 0; i+1 < len(words); i++ {
		if size := words[i+1]; size > 0 && size <= longestName {
			text := make([]byte, size)
			if b.mem.Read(words[i], text) == nil && strings.HasPrefix(string(text), "Test") {
				return string(text)
			}
		}
	}
	return ""
}
