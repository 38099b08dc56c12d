package gostack

import (
	"encoding/binary"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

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
