package proc

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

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

// page is the smallest size that a page can have.
const page = 4096

// String reads text that ends in a zero byte. It returns ENAMETOOLONG for more than limit bytes of text.
func (m Memory) String(addr uint64, limit int) (string, error) {
	r := reader{memory: m, buf: make([]byte, 256)}
	return r.string(addr, limit)
}

// Strings reads a list of strings that ends in a null pointer, such as argv.
func (m Memory) Strings(addr uint64) ([]string, error) {
	const maxString, maxTotal = 128 << 10, 8 << 20 // above the kernel's own limits
	var list []string
	pointers, texts := reader{memory: m, buf: make([]byte, page)}, reader{memory: m, buf: make([]byte, page)}
	for total := 0; addr != 0; addr += 8 {
		pointer, err := pointers.word(addr)
		if err != nil || pointer == 0 {
			return list, err
		}
		text, err := texts.string(pointer, maxString)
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

// SpareWord returns the address of a word of a process's memory that nothing uses, and that is 0 after an exec. Linux
// leaves it at the very top of the first stack, after the program's path. Programs that change their title overwrite
// only the arguments and the environment, which lie below that path.
func SpareWord(pid int) (uint64, error) {
	const execFn, entrySize = 31, 16 // AT_EXECFN
	vector, err := readFile(Path(pid, "auxv"))
	for ; len(vector) >= entrySize; vector = vector[entrySize:] {
		if native.Uint64(vector) == execFn {
			start := native.Uint64(vector[8:])
			path, err := Memory(pid).String(start, 2*unix.PathMax)
			return (start + uint64(len(path))) | (page - 1) - 7, err
		}
	}
	return 0, cmp.Or(err, error(unix.ESRCH))
}

// A reader reads ahead, since the entries of a list tend to follow each other.
type reader struct {
	memory Memory
	buf    []byte
	// buf holds the bytes from start up to end.
	start, end uint64
}

// from returns at least one of the bytes at an address. They are valid until the next call.
func (r *reader) from(addr uint64) ([]byte, error) {
	if addr < r.start || addr >= r.end {
		// Stop at the end of the page, because the next one may not be mapped.
		size := min(uint64(len(r.buf)), page-addr%page)
		r.start, r.end = addr, addr
		if err := r.memory.Read(addr, r.buf[:size]); err != nil {
			return nil, err
		}
		r.end += size
	}
	return r.buf[addr-r.start : r.end-r.start], nil
}

func (r *reader) word(addr uint64) (uint64, error) {
	if data, err := r.from(addr); err == nil && len(data) >= 8 {
		return native.Uint64(data), nil
	}
	return r.memory.Word(addr)
}

func (r *reader) string(addr uint64, limit int) (string, error) {
	var text strings.Builder
	for text.Len() <= limit {
		chunk, err := r.from(addr)
		if err != nil {
			return "", err
		}
		part, _, ended := bytes.Cut(chunk, []byte{0})
		text.Write(part)
		if ended && text.Len() <= limit {
			return text.String(), nil
		}
		addr += uint64(len(chunk))
	}
	return "", unix.ENAMETOOLONG
}

// Mapping is one line of /proc/PID/maps that has a file behind it.
type Mapping struct {
	Start, End, Offset uint64
	Writable           bool
	File               string
}

// Mappings lists the files that a process has mapped.
func Mappings(pid int) []Mapping {
	f, err := os.Open(Path(pid, "maps"))
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 4<<20))
	var maps []Mapping
	for line := range strings.Lines(string(data)) {
		fields, slash := strings.Fields(line), strings.IndexByte(line, '/')
		if len(fields) < 6 || slash < 0 {
			continue
		}
		m := Mapping{Writable: fields[1][1] == 'w', File: strings.TrimSuffix(line[slash:], "\n")}
		start, end, _ := strings.Cut(fields[0], "-")
		m.Start, _ = strconv.ParseUint(start, 16, 64)
		m.End, _ = strconv.ParseUint(end, 16, 64)
		m.Offset, _ = strconv.ParseUint(fields[2], 16, 64)
		maps = append(maps, m)
	}
	return maps
}

// Environs reads the current environment of C programs from their memory; /proc has only the one that they started
// with. It caches, by file, where the C variable environ is. It is not safe for concurrent use.
type Environs map[string]symbol

type symbol struct {
	value    uint64
	absolute bool // the value is an address, not an offset from where the file is loaded
}

// Of returns a process's environment, or nil if the process has no C variable environ, as in a static program.
func (e Environs) Of(pid int) []string {
	exe, _ := os.Readlink(Path(pid, "exe"))
	maps := Mappings(pid)
	// If the executable has its own copy of the variable, the C library uses that one.
	for _, holds := range []func(file string) bool{func(file string) bool { return file == exe }, isLibc} {
		for _, m := range maps {
			if m.Offset != 0 || !holds(m.File) {
				continue
			}
			s, known := e[m.File]
			if !known {
				s = findEnviron(m.File)
				e[m.File] = s
			}
			if s.value == 0 {
				break
			}
			if !s.absolute {
				s.value += m.Start
			}
			list, _ := Memory(pid).Word(s.value)
			env, _ := Memory(pid).Strings(list)
			return env
		}
	}
	return nil
}

func isLibc(file string) bool {
	name := filepath.Base(file)
	return strings.HasPrefix(name, "libc.so") || strings.HasPrefix(name, "libc-") || strings.HasPrefix(name, "ld-musl")
}

func findEnviron(file string) symbol {
	f, err := elf.Open(file)
	if err != nil {
		return symbol{}
	}
	defer func() { _ = f.Close() }()
	symbols, _ := f.DynamicSymbols()
	for _, s := range symbols {
		if (s.Name == "environ" || s.Name == "__environ") && s.Section != elf.SHN_UNDEF {
			return symbol{s.Value, f.Type == elf.ET_EXEC}
		}
	}
	return symbol{}
}
