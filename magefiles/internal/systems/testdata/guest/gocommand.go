//go:build linux || windows

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// imitateGo answers the two calls that scratch test makes, with a test binary that the host has built.
// The real go would take many minutes under emulation.
func imitateGo(args []string) error {
	self, selfErr := os.Executable()
	dir, dirErr := os.Getwd()
	if err := errors.Join(selfErr, dirErr); err != nil {
		return err
	}
	kit := filepath.Dir(filepath.Dir(self))
	switch args[0] {
	case "env":
		settings := map[string]string{
			"GOROOT": kit, "GOMOD": filepath.Join(dir, "go.mod"), "GOOS": runtime.GOOS, "GOARCH": runtime.GOARCH,
		}
		return json.NewEncoder(os.Stdout).Encode(settings)
	case "test":
		built := "probe.test"
		if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-overlay=") }) {
			built = "hooked.test"
		}
		return imitateGoTest(filepath.Join(kit, built), args[1:])
	}
	return fmt.Errorf("the stand-in for go does not know %q", args)
}

func imitateGoTest(built string, args []string) error {
	// The wrapper writes beside the binary, so that must lie in a temporary directory, as it does under go.
	binary := filepath.Join(os.TempDir(), "probe.test"+exe)
	if err := copyProgram(built, binary); err != nil {
		return err
	}
	var wrapper, flags []string
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "-exec":
			wrapper = strings.Fields(value)
		case "-run", "-count", "-v":
			flags = append(flags, "-test."+arg[1:])
		}
	}
	cmd := exec.Command(wrapper[0], append(append(wrapper[1:], binary), flags...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	fmt.Println("ok  \texample.com/systems/probe\t0.001s")
	return nil
}

func copyProgram(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o755)
}
