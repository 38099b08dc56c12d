package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

const exe, systemPath = "", "/bin"

func init() {
	cases["sweep"] = sweepAfterAllWereKilled
	cases["closed-port"] = passingTest("TestClosedPort")
	cases["other-user"] = passingApp("web-as-nobody")
	cases["other-user-violation"] = violatingApp("web-as-nobody")
	cases["signal-handlers"] = signalHandlers
	cases["signal-loop"] = signalLoop
	cases["signal-loop-under-load"] = signalLoopUnderLoad
}

// signalHandlers checks that a signal ends a call that is blocked, and no other.
func signalHandlers(s *setting) error {
	_, err := s.guarded(0, "\n0 wrong answers in ", "test", "handlers")
	if err == nil {
		_, err = s.guarded(0, "\n0 wrong endings in ", "test", "endings")
	}
	return err
}

// signalLoop has dash look for a file while its background jobs end.
func signalLoop(s *setting) error {
	tries := strconv.Itoa(s.Tries)
	_, err := s.guarded(0, "\n0 wrong answers in "+tries+"\n", "test", "loop", "--", tries)
	return err
}

func signalLoopUnderLoad(s *setting) error {
	var done atomic.Bool
	defer done.Store(true)
	go func() {
		for !done.Load() {
			runtime.Gosched()
		}
	}()
	return signalLoop(s)
}

// prepareSystem sets Yama's scope, and gives the setting's files to its user.
func (s *setting) prepareSystem() error {
	if s.Yama != 0 {
		if err := os.WriteFile("/proc/sys/kernel/yama/ptrace_scope", []byte(strconv.Itoa(s.Yama)), 0); err != nil {
			return err
		}
	}
	return filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, s.UID, s.UID))
	})
}

func (s *setting) adapt(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(s.UID), Gid: uint32(s.UID)}}
}

// sweepAfterAllWereKilled leaves no process that could clean up.
func sweepAfterAllWereKilled(s *setting) error {
	app, err := s.up()
	if err != nil {
		return err
	}
	copies := copiesOf(app.Process.Pid)
	// All stop first, so that none sees another end.
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range copies {
			_ = syscall.Kill(pid, signal) // a spare supervisor may have ended
		}
	}
	_ = app.Wait() // it reports the kill
	isStale := func() bool {
		_, err := s.scratch(0, "stale", "list")
		return err == nil || len(s.roots()) == 0
	}
	if err := s.eventually("the root is stale", isStale); err != nil || len(s.roots()) != 1 {
		return errors.Join(err, app.errorf("want a root that is left to sweep"))
	}
	if _, err := s.scratch(0, filepath.Base(app.Root), "sweep"); err != nil {
		return err
	}
	return s.eventually("the app and its root are gone", app.isGone)
}

// copiesOf lists a process and those of its descendants that are copies of scratch.
func copiesOf(pid int) []int {
	name := func(pid string) string {
		cmdline, _ := os.ReadFile("/proc/" + pid + "/cmdline") // the process may have ended
		return string(cmdline)
	}
	found := []int{pid}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		status, _ := os.ReadFile("/proc/" + entry.Name() + "/status")
		isChild := strings.Contains(string(status), "\nPPid:\t"+strconv.Itoa(pid)+"\n")
		if child, err := strconv.Atoi(entry.Name()); err == nil && isChild &&
			strings.Contains(name(entry.Name()), "--scratchkit-role=") {
			found = slices.Concat(found, copiesOf(child))
		}
	}
	return found
}
