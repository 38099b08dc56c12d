package interrupt

import (
	"os"
	"strconv"
	"strings"
)

// parentOf is 0 where the parent cannot be learned.
func parentOf(pid int) int {
	// The name before the fields may hold spaces and brackets.
	stat := read(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

func commandLine(pid int) []string { return strings.Split(read(pid, "cmdline"), "\x00") }

func read(pid int, name string) string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return string(data)
}
