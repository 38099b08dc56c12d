// Package probe holds the accesses that generated tests try.
package probe

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Read reads a file.
func Read(path string) error {
	_, err := os.ReadFile(path)
	return err
}

// Stat looks at a file.
func Stat(path string) error {
	_, err := os.Stat(path)
	return err
}

// Write makes a file, and the folders above it.
func Write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte("written\n"), 0o644)
}

// Dial connects and hangs up.
func Dial(network, address string) error {
	c, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	return c.Close()
}

// Listen listens and stops.
func Listen(network, address string) error {
	l, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	return l.Close()
}

// Serve listens, and dials itself.
func Serve(network, address string) error {
	l, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	defer l.Close()
	return Dial(network, l.Addr().String())
}

// Nudge sends a signal that a running process does not notice.
func Nudge(pid int) error {
	p, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	const sigcont = syscall.Signal(18)
	return p.Signal(sigcont)
}

// Run runs a program.
func Run(args ...string) error { return RunWith(nil, nil, args...) }

// RunWith runs a program with more variables and descriptors.
func RunWith(env []string, files []*os.File, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), env...), files
	out, err := cmd.CombinedOutput()
	fmt.Printf("%s", out)
	return err
}

// Script writes a script into the fixture root.
func Script(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// Install puts the test binary into the fixture root as testscript does: by a link, or else a copy.
// With a change, it is always a copy.
func Install(t *testing.T, change func([]byte)) string {
	path := filepath.Join(t.TempDir(), "tool")
	if change == nil && os.Link(os.Args[0], path) == nil {
		return path
	}
	binary, err := os.ReadFile(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	if change != nil {
		change(binary)
	}
	if err := os.WriteFile(path, binary, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}
