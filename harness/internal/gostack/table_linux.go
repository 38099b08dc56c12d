package gostack

import (
	"encoding/binary"
	"os"
	"sort"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

var native = binary.NativeEndian

// Indexes of words in the runtime's moduledata, the same since Go 1.20.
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
	pageSize   = 4096
	maxPages   = 1024
)

// Frame is one call on a stack.
type Frame struct {
	// Func is the function with its package path. For an inlined call it is the inlined function.
	Func string
	File string
	Line int
}

// Binary is a Go program as loaded into a process.
type Binary struct {
	mem     proc.Memory
	address uint64
	module  []uint64
	quantum uint64
	pages   map[uint64][]byte
	frames  map[uint64][]Frame
	layout  *layout
}

// Cache finds the Binary of a thread, and remembers it by executable.
type Cache map[string]*Binary

// Of returns nil if the thread does not run Go.
func (c Cache) Of(tid int) *Binary {
	exe, err := os.Readlink(proc.Path(tid, "exe"))
	if err != nil {
		return nil
	}
	b, known := c[exe]
	if known && b == nil {
		return nil
	}
	if known {
		// A position-independent binary lies elsewhere in each process.
		if word, _ := proc.Memory(tid).Word(b.address); word == b.module[0] {
			b.mem = proc.Memory(tid)
			return b
		}
	}
	if len(c) >= 4 {
		clear(c)
	}
	c[exe] = find(tid, exe)
	return c[exe]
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

// byteAt reads the tables, which never change, through a cache. What cannot be read is zero.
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
		if v |= uint64(c&0x7f) << shift; c < 0x80 {
			break
		}
	}
	return v
}

// function is the runtime's _func record of a function.
type function struct{ record, entry, end uint64 }

// Offsets in that record.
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

// value decodes, at pc, the table whose offset lies at a field of the record. It is -1 where there is none.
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
		if at += b.varintAt(&addr) * b.quantum; pc < at {
			return value
		}
	}
	return -1
}

// framesAt gives the calls at one pc, the innermost inlined one first.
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
		if name, at, inlined = b.inlinedAt(f, at); !inlined {
			name = b.uint32At(f.record + funcName)
		}
		frame.Func = b.stringAt(b.module[modNames] + name)
		frames = append(frames, frame)
	}
	b.frames[pc] = frames
	return frames
}

// inlinedAt gives the name of the call inlined at pc, and a pc at its call site.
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
	for _, base := range b.module[modGoFunc:] {
		entry := base + tree + uint64(index)*entrySize
		name, site = b.uint32At(entry+4), f.entry+b.uint32At(entry+8)
		if name > 0 && name < b.module[modNames+1] && b.byteAt(b.module[modNames]+name-1) == 0 && site < f.end {
			return name, site, true
		}
	}
	return 0, 0, false
}
