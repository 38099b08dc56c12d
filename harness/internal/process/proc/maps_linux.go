package proc

import (
	"io"
	"os"
	"strconv"
	"strings"
)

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
