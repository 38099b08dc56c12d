package command

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/process/supervisor"
)

// signalNumber knows the usual names, so that one scratch.yaml serves every system.
func signalNumber(name string) syscall.Signal {
	return map[string]syscall.Signal{
		"SIGHUP": 1, "SIGINT": 2, "SIGQUIT": 3, "SIGABRT": 6, "SIGKILL": 9,
		"SIGUSR1": 10, "SIGUSR2": 12, "SIGTERM": 15, "SIGWINCH": 28,
	}[name]
}

// Exec runs a program and exits with its code, because Windows cannot replace a process. It returns only on failure.
// It is for the toolkit's own packages.
func Exec(path string, args, env []string) error {
	c := &exec.Cmd{Path: path, Args: args, Env: append([]string{}, env...)}
	c.Stdin, c.Stdout, c.Stderr = os.Stdin, os.Stdout, os.Stderr
	supervisor.ProtectBatchArguments(c)
	if err := c.Run(); c.ProcessState == nil {
		return err
	}
	os.Exit(c.ProcessState.ExitCode())
	return nil
}
