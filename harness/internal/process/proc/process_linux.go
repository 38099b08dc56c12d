package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Path is a file in a process's or thread's /proc folder.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readFile is os.ReadFile in half the system calls, which matters while a trapped call waits for the answer.
func readFile(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	for data := make([]byte, 0, 512); ; data = slices.Grow(data, len(data)/2) {
		switch n, err := unix.Read(fd, data[len(data):cap(data)]); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, &os.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return data, nil
		default:
			data = data[:len(data)+n]
		}
	}
}

// Field reads one "Name: value" line of a file such as status or fdinfo/3.
func Field(pid int, file, name string) string {
	data, _ := readFile(Path(pid, file))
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
	data, _ := readFile(Path(pid, "cmdline"))
	return strings.Split(strings.TrimRight(string(data), "\x00"), "\x00")
}

// Numbers lists the numeric entries of a folder: processes, threads or descriptors.
func Numbers(dir string) ([]int, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) // quicker than os.Open, as in readFile
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	defer unix.Close(fd)
	var numbers []int
	for buffer := make([]byte, 4096); ; {
		n, err := unix.ReadDirent(fd, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return numbers, os.NewSyscallError("getdents", err)
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if number, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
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

// Group lists the processes of a process group, without reading a file for every process on the machine.
func Group(group int) []int {
	pids, _ := Numbers("/proc")
	return slices.DeleteFunc(pids, func(pid int) bool {
		its, err := unix.Getpgid(pid)
		if err != nil { // a security module may refuse the call
			info, ok := Stat(pid)
			return !ok || info.Group != group
		}
		return its != group
	})
}
