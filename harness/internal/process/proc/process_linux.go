package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Path is a file in a process's or thread's /proc directory.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readFile is like os.ReadFile, but makes half the system calls, which matters while a trapped call waits for the
// answer.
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

// InOtherNamespace reports whether a thread is known to be in another namespace of a kind, such as net, than this one.
func InOtherNamespace(tid int, kind string) bool {
	theirs, _ := os.Readlink(Path(tid, "ns/"+kind))
	ours, _ := os.Readlink("/proc/thread-self/ns/" + kind)
	return theirs != "" && ours != "" && theirs != ours
}

// Args returns a process's command line, without empty arguments at its end. It always has at least one element.
func Args(pid int) []string {
	data, _ := readFile(Path(pid, "cmdline"))
	return strings.Split(strings.TrimRight(string(data), "\x00"), "\x00")
}

// Numbers lists the numeric entries of a directory: processes, threads or descriptors.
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

// Indexes of the fields that follow the name in a stat file. See proc_pid_stat(5).
const (
	statState    = 0
	statParent   = 1
	statGroup    = 2
	statTerminal = 4
	statFlags    = 6
	statThreads  = 17
	statStarted  = 19
	statCode     = 23
	statStack    = 25
	statPending  = 28
)

// Info is what /proc/PID/stat says of a process.
type Info struct {
	PID, Parent, Group int
	Name               string
	// Zombie means that all its threads have exited, and its parent has not waited for it yet.
	Zombie bool
	// Stopped means that a signal has stopped it. HasTerminal means that it has a controlling terminal.
	Stopped, HasTerminal bool
	// Started is the start time in clock ticks. It tells apart processes that had the same id.
	Started uint64
	Image   Image
}

// An Image identifies one start of a program by where the kernel has put its code and its stack, which it picks at
// random. A fork keeps it, and an execve that succeeds changes it. Stack is 0 if the process may not be read.
type Image struct{ Code, Stack uint64 }

// Stat reads a process's Info. It reports false if the process is gone.
func Stat(pid int) (Info, bool) {
	name, fields, err := readStat(Path(pid, "stat"))
	if err != nil {
		return Info{}, false
	}
	info := Info{PID: pid, Name: name}
	// When only the main thread has exited, the state is Z although the other threads still run.
	state, threads := fields[statState], fields[statThreads]
	info.Zombie = (state == "Z" || state == "X") && (threads == "1" || threads == "0")
	info.Stopped, info.HasTerminal = state == "T", fields[statTerminal] != "0"
	info.Parent, _ = strconv.Atoi(fields[statParent])
	info.Group, _ = strconv.Atoi(fields[statGroup])
	info.Started, _ = strconv.ParseUint(fields[statStarted], 10, 64)
	info.Image.Code, _ = strconv.ParseUint(fields[statCode], 10, 64)
	info.Image.Stack, _ = strconv.ParseUint(fields[statStack], 10, 64)
	return info, true
}

// readStat splits the stat file of a process or thread into the name and the fields after it.
func readStat(path string) (name string, fields []string, err error) {
	data, err := readFile(path)
	if err != nil {
		return "", nil, err
	}
	// The name is in parentheses, and may itself hold spaces and parentheses.
	open, end := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	fields = strings.Fields(string(data[end+1:]))
	if open < 0 || end < open || len(fields) <= statPending {
		return "", nil, fmt.Errorf("%s has an unknown format", path)
	}
	return string(data[open+1 : end]), fields, nil
}

// listsChildren is false for a kernel that is built without those files.
var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// Descendants lists every process below pid, parents first.
func Descendants(pid int) []int {
	childrenOf := children
	if !listsChildren() {
		table := map[int][]int{}
		for _, info := range All() {
			table[info.Parent] = append(table[info.Parent], info.PID)
		}
		childrenOf = func(pid int) []int { return table[pid] }
	}
	found := childrenOf(pid)
	for i := 0; i < len(found); i++ {
		found = append(found, childrenOf(found[i])...)
	}
	return found
}

func children(pid int) []int {
	var found []int
	threads, _ := Numbers(Path(pid, "task"))
	for _, tid := range threads {
		data, _ := readFile(Path(pid, "task/"+strconv.Itoa(tid)+"/children"))
		for word := range strings.FieldsSeq(string(data)) {
			if child, err := strconv.Atoi(word); err == nil {
				found = append(found, child)
			}
		}
	}
	return found
}

const (
	// exitingFlags are PF_EXITING and PF_SIGNALED, among a thread's flags.
	exitingFlags = 0x4 | 0x400
	// pendingKill is SIGKILL in a set of signals. The kernel sends it to every thread of a process that exits.
	pendingKill = 1 << (syscall.SIGKILL - 1)
)

// Exiting reports whether a process is gone, or will never run its own code again. If that is uncertain, it reports
// false.
func Exiting(pid int) bool {
	if pending, _ := strconv.ParseUint(Field(pid, "status", "ShdPnd"), 16, 64); pending&pendingKill != 0 {
		return true
	}
	threads, _ := Numbers(Path(pid, "task"))
	if len(threads) == 0 {
		return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	}
	return !slices.ContainsFunc(threads, func(tid int) bool { return !threadExiting(pid, tid) })
}

func threadExiting(pid, tid int) bool {
	_, fields, err := readStat(Path(pid, "task/"+strconv.Itoa(tid)+"/stat"))
	if err != nil {
		return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH)
	}
	flags, _ := strconv.ParseUint(fields[statFlags], 10, 64)
	pending, _ := strconv.ParseUint(fields[statPending], 10, 64)
	return flags&exitingFlags != 0 || pending&pendingKill != 0
}

// Catches reports whether a process has a handler for a signal.
func Catches(pid, signal int) bool {
	caught, _ := strconv.ParseUint(Field(pid, "status", "SigCgt"), 16, 64)
	return caught&(1<<(signal-1)) != 0
}

// StackPointer returns the stack pointer of a thread that sleeps in a system call, and otherwise 0.
func StackPointer(tid int) (sp uint64, running bool, _ error) {
	fd, err := unix.Open(Path(tid, "syscall"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, false, err
	}
	defer unix.Close(fd)
	var line [256]byte
	n, err := unix.Read(fd, line[:])
	fields := strings.Fields(string(line[:max(n, 0)]))
	if len(fields) < 3 {
		return 0, len(fields) == 1, err
	}
	sp, _ = strconv.ParseUint(fields[len(fields)-2], 0, 64)
	return sp, false, nil
}
