//go:build unix

package command

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func signalNumber(name string) syscall.Signal { return unix.SignalNum(name) }

// Exec replaces this process with a program. It returns only on failure. It is for the toolkit's own packages.
func Exec(path string, args, env []string) error { return syscall.Exec(path, args, env) }
