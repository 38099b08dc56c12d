package proc

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

var native = binary.NativeEndian

// Memory reads the memory of a process or thread.
type Memory int

// Read fills buf from an address.
func (m Memory) Read(addr uint64, buf []byte) error { return m.transfer(addr, buf, false) }

// Write copies buf to an address.
func (m Memory) Write(addr uint64, buf []byte) error { return m.transfer(addr, buf, true) }

func (m Memory) transfer(addr uint64, buf []byte, write bool) (err error) {
	if len(buf) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &buf[0]}}
	local[0].SetLen(len(buf))
	remote := []unix.RemoteIovec{{Base: uintptr(addr), Len: len(buf)}}
	var n int
	if write {
		n, err = unix.ProcessVMWritev(int(m), local, remote, 0)
	} else {
		n, err = unix.ProcessVMReadv(int(m), local, remote, 0)
	}
	if err == nil && n < len(buf) {
		return unix.EFAULT
	}
	return err
}

// String reads text that ends in a zero byte. It returns ENAMETOOLONG for more than limit bytes of text.
func (m Memory) String(addr uint64, limit int) (string, error) {
	const page = 4096
	var text []byte
	var buf [256]byte
	for len(text) <= limit {
		// Stop at the end of the page, because the next one may not be mapped.
		chunk := buf[:min(uint64(len(buf)), page-addr%page)]
		if err := m.Read(addr, chunk); err != nil {
			return "", err
		}
		part, _, ended := bytes.Cut(chunk, []byte{0})
		text = append(text, part...)
		if ended && len(text) <= limit {
			return string(text), nil
		}
		addr += uint64(len(chunk))
	}
	return "", unix.ENAMETOOLONG
}

// Strings reads a list of strings that ends in a null pointer, such as argv.
func (m Memory) Strings(addr uint64) ([]string, error) {
	const maxString, maxTotal = 128 << 10, 8 << 20 // above the kernel's own limits
	var list []string
	for total := 0; addr != 0; addr += 8 {
		pointer, err := m.Word(addr)
		if err != nil || pointer == 0 {
			return list, err
		}
		text, err := m.String(pointer, maxString)
		total += len(text) + 8
		if errors.Is(err, unix.ENAMETOOLONG) || total > maxTotal {
			return nil, unix.E2BIG
		} else if err != nil {
			return nil, err
		}
		list = append(list, text)
	}
	return list, nil
}

// Word reads one 64-bit word.
func (m Memory) Word(addr uint64) (uint64, error) {
	var buf [8]byte
	err := m.Read(addr, buf[:])
	return native.Uint64(buf[:]), err
}
