package proc

import (
	"debug/elf"
	"os"
	"path/filepath"
	"strings"
)

// Environs reads the current environment of C programs from their memory; /proc has only the one that they started
// with. It caches, by file, where the C variable environ is. It is not safe for concurrent use.
type Environs map[string]symbol

type symbol struct {
	value    uint64
	absolute bool // the value is an address, not an offset from where the file is loaded
}

// Of returns a process's environment, or nil if it has no variable environ, as a static program has not.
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
