package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Path is a file in a process's or thread's /proc folder.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Field reads one "Name: value" line of a file such as status or fdinfo/3.
func Field(pid int, file, name string) string {
	data, _ := os.ReadFile(Path(pid, file))
	_, rest, _ := strings.Cut("\n"+string(data), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// Leader is the process that a thread belongs to.
func Leader(tid int) int {
	if unix.Tgkill(tid, tid, 0) == nil { // far quicker than the file
		return tid
	}
	if pid, err := strconv.Atoi(Field(tid, "status", "Tgid")); err == nil {
		return pid
	}
	return tid
}

// Args returns a process's command line, without empty arguments at its end. It always has at least one element.
func Args(pid int) []string {
	data, _ := os.ReadFile(Path(pid, "cmdline"))
	return strings.Split(strings.TrimRight(string(data), "\x00"), "\x00")
}

// Numbers lists the numeric entries of a folder: processes, threads or descriptors.
func Numbers(dir string) ([]int, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	var numbers []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

// All lists every process.
func All() []Info {
	pids, _ := Numbers("/proc")
	var all []Info
	for _, pid := range pids {
		if info, ok := Stat(pid); ok {
			all = append(all, info)
		}
	}
	return all
}
