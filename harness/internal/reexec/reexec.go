// Package reexec lets the running binary start copies of itself that do one job
// and exit, so that importing the toolkit needs no second program installed.
// The package that owns a role checks for it in its init function.
package reexec

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

// Flag is the first argument of a copy that plays the named role.
func Flag(name string) string { return "--scratchkit-role=" + name }

// Play runs main, and never returns, if this process has the named role.
func Play(name string, main func(args []string) (int, error)) {
	if len(os.Args) > 1 && os.Args[1] == Flag(name) {
		Exit(main(os.Args[2:]))
	}
}

// Exit ends a copy. It has no caller to return an error to, so that goes to stderr.
func Exit(code int, err error) {
	if err != nil {
		_, _ = os.Stderr.WriteString("scratchkit: " + err.Error() + "\n")
	}
	// Unlike os.Exit, this skips the race detector's one-second sleep.
	syscall.Exit(code)
}

// Self is a path that starts this binary again. On Linux it outlives the file,
// which mage and go run delete or replace.
func Self() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program: %w", err)
	}
	return path, nil
}
