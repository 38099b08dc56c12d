package proc

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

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
