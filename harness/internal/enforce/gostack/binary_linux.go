package gostack

import (
	"fmt"
	"os"
	"slices"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// These are the indexes of words in the runtime's moduledata, the same since Go 1.20.
const (
	modNames   = 1
	modUnits   = 4
	modFiles   = 7
	modValues  = 10
	modFuncs   = 13
	modIndex   = 16
	modText    = 22
	modTextEnd = 23
	modBSS     = 28
	modBSSEnd  = 29
	modGoFunc  = 40 // or a little later; inlinedAt tries those too
	modWords   = 48

	tableMagic = 0xfffffff1
)

// Binary is a Go program as loaded into a process.
type Binary struct {
	mem     proc.Memory
	address uint64             // of the runtime's moduledata
	module  []uint64           // a copy of moduledata
	quantum uint64             // the unit of pc steps in the tables
	pages   map[uint64][]byte  // cached pages of the tables
	frames  map[uint64][]Frame // cached results of framesAt
	layout  *layout            // nil until it is first needed
}

// Cache holds the Binary of each executable file that was seen lately, or nil for a file that is not Go.
type Cache map[string]*Binary

const maxCached = 4

// Of returns the Binary that a thread runs, or nil if it does not run Go. Processes of one executable share a
// Binary, so the result reads that thread's memory only until the next call of Of.
func (c Cache) Of(tid int) *Binary {
	exe, err := os.Readlink(proc.Path(tid, "exe"))
	var file unix.Stat_t
	if err != nil || unix.Stat(proc.Path(tid, "exe"), &file) != nil {
		return nil
	}
	// A test may build another program at the same path, so the path does not identify the file.
	key := fmt.Sprint(file.Dev, file.Ino, file.Size, file.Mtim)
	b, known := c[key]
	if known && b == nil {
		return nil
	}
	if known {
		b.mem = proc.Memory(tid)
		// This fails for a position-independent binary, which is loaded at another address in each process.
		if b.readable() {
			return b
		}
	}
	b = find(tid, exe)
	// A process that exited during the search says nothing about the file.
	if b == nil && (known || proc.Exiting(tid)) {
		return nil
	}
	if len(c) >= maxCached {
		clear(c)
	}
	c[key] = b
	return b
}

// readable reports whether the process still exists and has this binary's tables at the known address.
// What was read from a process that has exited is incomplete, and must not be cached.
func (b *Binary) readable() bool {
	word, err := b.mem.Word(b.address)
	return err == nil && word == b.module[0]
}

// find scans the data segment for moduledata, which starts with a pointer to the table's header.
func find(tid int, exe string) *Binary {
	mem := proc.Memory(tid)
	for _, m := range proc.Mappings(tid) {
		if !m.Writable || m.File != exe {
			continue
		}
		const step = 64 << 10
		for at := m.Start; at < m.End; at += step {
			w := readWords(mem, at, int(min(m.End-at, step+32)/8))
			for i := 0; i+3 < len(w); i++ {
				var header [8]byte
				if w[i+1]-w[i] > pageSize || w[i+2] == 0 || w[i+2] != w[i+3] ||
					mem.Read(w[i], header[:]) != nil || native.Uint32(header[:]) != tableMagic {
					continue
				}
				address := at + uint64(i)*8
				if module := readWords(mem, address, modWords); module != nil {
					return &Binary{
						mem: mem, address: address, module: module, quantum: uint64(header[6]),
						pages: map[uint64][]byte{}, frames: map[uint64][]Frame{},
					}
				}
			}
		}
	}
	return nil
}

// function is the runtime's _func record of a function.
type function struct{ record, entry, end uint64 }

// These are the offsets of fields in the _func record.
const (
	funcName      = 4
	funcFrameSize = 16
	funcFile      = 20
	funcLine      = 24
	funcTables    = 28
	funcUnit      = 32
	funcDataCount = 43
	funcEnd       = 44
)

func (b *Binary) function(pc uint64) (function, bool) {
	text, index, n := b.module[modText], b.module[modIndex], int(b.module[modIndex+1])-1
	entry := func(i int) uint64 { return text + b.uint32At(index+uint64(i)*8) }
	if pc < text || pc >= b.module[modTextEnd] {
		return function{}, false
	}
	i := sort.Search(n+1, func(i int) bool { return entry(i) > pc }) - 1
	if i < 0 || i >= n {
		return function{}, false
	}
	return function{b.module[modFuncs] + b.uint32At(index+uint64(i)*8+4), entry(i), entry(i + 1)}, true
}

// value looks pc up in one of a function's tables, such as that of line numbers. field is the place in the record
// that holds the table's offset. The result is -1 if the table has no value for pc.
func (b *Binary) value(f function, field, pc uint64) int64 {
	offset := b.uint32At(f.record + field)
	if offset == 0 {
		return -1
	}
	addr, at, value := b.module[modValues]+offset, f.entry, int64(-1)
	for first := true; at < f.end; first = false {
		delta := b.varintAt(&addr)
		if delta == 0 && !first {
			break
		}
		value += int64(delta>>1) ^ -int64(delta&1)
		at += b.varintAt(&addr) * b.quantum
		if pc < at {
			return value
		}
	}
	return -1
}

// framesAt returns the calls at one pc, the innermost inlined one first.
func (b *Binary) framesAt(pc uint64) []Frame {
	if frames, ok := b.frames[pc]; ok {
		return frames
	}
	f, ok := b.function(pc)
	if !ok {
		return nil
	}
	var frames []Frame
	for at, inlined := pc, true; inlined && len(frames) < 32; {
		frame := Frame{Line: int(b.value(f, funcLine, at))}
		if file := b.value(f, funcFile, at); file >= 0 {
			unit := b.uint32At(f.record + funcUnit)
			frame.File = b.stringAt(b.module[modFiles] + b.uint32At(b.module[modUnits]+(unit+uint64(file))*4))
		}
		var name uint64
		name, at, inlined = b.inlinedAt(f, at)
		if !inlined {
			name = b.uint32At(f.record + funcName)
		}
		frame.Func = b.stringAt(b.module[modNames] + name)
		frames = append(frames, frame)
	}
	if b.readable() {
		b.frames[pc] = frames
	}
	return frames
}

// inlinedAt returns the name of the call inlined at pc, and a pc at its call site.
func (b *Binary) inlinedAt(f function, pc uint64) (name, site uint64, ok bool) {
	const indexTable, treeData, entrySize = 2, 3, 16
	tables := b.uint32At(f.record + funcTables)
	if tables <= indexTable || b.byteAt(f.record+funcDataCount) <= treeData {
		return 0, 0, false
	}
	index := b.value(f, funcEnd+indexTable*4, pc)
	if index < 0 {
		return 0, 0, false
	}
	tree := b.uint32At(f.record + funcEnd + (tables+treeData)*4)
	// The place of the field gofunc depends on the Go version. Take the first word that leads to a valid entry.
	for _, base := range b.module[modGoFunc:] {
		entry := base + tree + uint64(index)*entrySize
		name, site = b.uint32At(entry+4), f.entry+b.uint32At(entry+8)
		if name > 0 && name < b.module[modNames+1] && b.byteAt(b.module[modNames]+name-1) == 0 && site < f.end {
			return name, site, true
		}
	}
	return 0, 0, false
}

// layout says where the runtime keeps its goroutines. That differs between Go versions, so it is found by a search.
type layout struct {
	all uint64 // address of the slice runtime.allgs
	// These are the indexes of the words goid, atomicstatus, parentGoid and gopc in a g.
	id, status, parent, createdAt int
}

// findLayout searches the BSS segment for runtime.allgs: a slice whose first element is the main goroutine.
// It returns an empty layout if there is none.
func (b *Binary) findLayout() *layout {
	const step = 64 << 10
	for at, end := b.module[modBSS], b.module[modBSSEnd]; at < end; at += step {
		w := readWords(b.mem, at, int(min(end-at, step+16)/8))
		for i := 0; i+2 < len(w); i++ {
			if w[i] == 0 || w[i+1] < 2 || w[i+1] > w[i+2] || w[i+2] > 1<<24 {
				continue
			}
			if l := b.layoutOf(readWords(b.mem, w[i], int(min(w[i+1], 5)))); l != nil {
				l.all = at + uint64(i)*8
				return l
			}
		}
	}
	return &layout{}
}

// layoutOf finds the fields by the values that they have in the first goroutines: the main one, and those that it
// starts for the runtime. It returns nil if the addresses are not those.
func (b *Binary) layoutOf(addresses []uint64) *layout {
	var all [][]uint64
	for _, address := range addresses {
		g := readWords(b.mem, address, gWords)
		if g == nil || g[gSelf] != address {
			return nil
		}
		all = append(all, g)
	}
	startsMain := func(pc uint64) bool {
		f, ok := b.function(pc)
		return ok && f.entry == pc && b.framesAt(pc)[0].Func == "runtime.main"
	}
	// With cgo, the goroutine of an extra thread may come first.
	for at, main := range all {
		if start := slices.IndexFunc(main[gSelf:], startsMain); start >= 0 {
			return b.findFields(main[:gSelf+start], slices.Delete(all, at, at+1))
		}
	}
	return nil
}

// findFields gets the words of the main goroutine that come before startpc.
func (b *Binary) findFields(main []uint64, others [][]uint64) *layout {
	var l layout
	var top uint64
	for i := gSelf + 1; i < len(main); i++ {
		values := map[uint64]bool{}
		for _, g := range others {
			values[g[i]] = true
		}
		switch _, isCode := b.function(main[i]); {
		case main[i] > top && main[i] <= main[gHigh] && main[gHigh]-main[i] < 256:
			top, l.status = main[i], i+2 // after stktopsp and param
		case i == l.status:
		case main[i] == 1 && len(values) == len(others) && !values[0] && !values[1] && l.id == 0:
			l.id = i // 1 for the main goroutine, and another number for each of the others
		case main[i] == 0 && values[1]:
			l.parent = i // the last field that holds the main goroutine's id only in others
		case isCode:
			l.createdAt = i // the last address of code
		}
	}
	if l.status == 0 || l.id == 0 || l.parent == 0 || l.createdAt == 0 {
		return nil
	}
	return &l
}
