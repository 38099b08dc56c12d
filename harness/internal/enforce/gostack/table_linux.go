package gostack

import "sort"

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
