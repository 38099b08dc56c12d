package interrupt

import (
	"os"
	"strconv"
	"strings"
)

// parentOf is 0 where the parent cannot be learned.
func parentOf(pid int) int {
	fields := statFields(pid)
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

// inForeground reports whether this process is in the group that gets the signals of its terminal's keys.
func inForeground() bool {
	const group, foregroundGroup = 2, 5
	fields := statFields(os.Getpid())
	return len(fields) > foregroundGroup && fields[group] == fields[foregroundGroup]
}

// statFields returns the fields that follow the name, which may hold spaces and brackets. See proc_pid_stat(5).
func statFields(pid int) []string {
	stat := read(pid, "stat")
	return strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
}

func commandLine(pid int) []string { return strings.Split(read(pid, "cmdline"), "\x00") }

func read(pid int, name string) string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return string(data)
}
