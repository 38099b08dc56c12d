//go:build linux

package world

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// settle is how long clean-up may go on after its run has ended.
const settle = 30 * time.Second

// Process is a live process that a command of the world started, however indirectly.
type Process struct {
	PID, Parent int
	Args        string // joined with spaces
}

var (
	// The mark is kept in RLIMIT_RSS, which Linux ignores. It survives a built
	// environment and a double fork, and does not depend on the code under test.
	markLine = regexp.MustCompile(`(?m)^Max resident set +(\d+)`)
	// A process whose first thread has ended looks dead while the others still hold its files.
	deadStatus    = regexp.MustCompile(`(?ms)^State:\s+[ZX].*^Threads:\s+[01]$`)
	stoppedStatus = regexp.MustCompile(`(?m)^State:\s+[TZX]`)
	parentLine    = regexp.MustCompile(`(?m)^PPid:\s+(\d+)`)
	leaseLine     = regexp.MustCompile(`(?m) (\d+) @scratchkit/port/(\d+)$`)
)

// Processes lists the world's live processes.
func (w *World) Processes() []Process {
	var list []Process
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			if p, ok := w.process(pid); ok {
				list = append(list, p)
			}
		}
	}
	return list
}

func (w *World) process(pid int) (Process, bool) {
	read := func(name string) string {
		data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // empty once it has gone
		return string(data)
	}
	if m := markLine.FindStringSubmatch(read("limits")); m == nil || m[1] != strconv.FormatUint(w.mark, 10) {
		return Process{}, false
	}
	status := read("status")
	m := parentLine.FindStringSubmatch(status)
	if m == nil || deadStatus.MatchString(status) {
		return Process{}, false
	}
	parent, _ := strconv.Atoi(m[1])
	return Process{pid, parent, strings.TrimSpace(strings.ReplaceAll(read("cmdline"), "\x00", " "))}, true
}

// Kill signals a process if it is alive and the world's, and reports whether it did.
func (w *World) Kill(pid int, sig syscall.Signal) bool {
	// The handle pins the process, so another process cannot reuse the id after the check.
	handle, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer handle.Release() //nolint:errcheck // only closes the handle
	_, ours := w.process(pid)
	return ours && handle.Signal(sig) == nil
}

// KillWithChildren kills a command and its direct children, in such a way that none can react to another's death.
func (w *World) KillWithChildren(p *Proc) {
	w.t.Helper()
	w.suspend(p.PID) // first, so that it starts no more children
	var pids []int
	for _, child := range w.Processes() {
		if child.Parent == p.PID {
			w.suspend(child.PID)
			pids = append(pids, child.PID)
		}
	}
	// The command goes last, as its death would continue its stopped children.
	for _, pid := range append(pids, p.PID) {
		// A killed process holds its locks until it has really ended.
		Eventually(w.t, func() error {
			if w.Kill(pid, syscall.SIGKILL) {
				return fmt.Errorf("process %d is alive", pid)
			}
			return nil
		})
	}
	p.Wait()
}

// suspend sends STOP to a process of the world, and waits until every thread has stopped.
// Until one thread has taken the signal, the others go on running.
func (w *World) suspend(pid int) {
	w.t.Helper()
	w.Kill(pid, syscall.SIGSTOP)
	Eventually(w.t, func() error {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		for _, file := range threads {
			if status, err := os.ReadFile(file); err == nil && !stoppedStatus.Match(status) {
				return fmt.Errorf("%s has not stopped", filepath.Dir(file))
			}
		}
		return nil
	})
}

func (w *World) endProcesses() {
	err := poll(settle, func() error {
		list := w.Processes()
		for _, p := range list {
			w.Kill(p.PID, syscall.SIGKILL)
		}
		if len(list) > 0 {
			return fmt.Errorf("processes outlived KILL: %+v", list)
		}
		return nil
	})
	if err != nil {
		w.t.Error(err)
	}
}

// Roots lists the scratch roots in the base, whole or not.
func (w *World) Roots() []string {
	const caches = "scratchkit-cache" // build outputs and shared homes
	paths, _ := filepath.Glob(w.Base + "/*-*")
	var roots []string
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil && info.IsDir() && info.Name() != caches {
			roots = append(roots, path)
		}
	}
	return roots
}

// Leases lists the ports that the world's processes have leased.
func (w *World) Leases() []int {
	var ports []int
	seen := map[int]bool{}
	for _, p := range w.Processes() {
		open := map[string]bool{}
		fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID))
		for _, fd := range fds {
			target, _ := os.Readlink(fd)
			open[target] = true
		}
		table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/unix", p.PID))
		for _, m := range leaseLine.FindAllStringSubmatch(string(table), -1) {
			if port, _ := strconv.Atoi(m[2]); open["socket:["+m[1]+"]"] && !seen[port] {
				seen[port], ports = true, append(ports, port)
			}
		}
	}
	return ports
}

// Left describes the processes, roots and leases that exist now, or is nil.
func (w *World) Left() error {
	processes, roots := w.Processes(), w.Roots()
	if len(processes)+len(roots) == 0 {
		return nil // a lease is a socket, and dies with its process
	}
	return fmt.Errorf("left behind:\nprocesses %+v\nroots %v\nleases %v", processes, roots, w.Leases())
}

// AssertNothingLeft waits until the world has no process, root or lease.
func (w *World) AssertNothingLeft() {
	w.t.Helper()
	require.NoError(w.t, poll(settle, w.Left))
}

// AssertNoProcesses waits until the world has no process, and so no lease.
func (w *World) AssertNoProcesses() {
	w.t.Helper()
	require.NoError(w.t, poll(settle, func() error {
		if list := w.Processes(); len(list) > 0 {
			return fmt.Errorf("left running: %+v", list)
		}
		return nil
	}))
}
