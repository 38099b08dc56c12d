package gostack

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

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
