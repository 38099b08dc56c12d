// Package reexec lets the running binary start copies of itself that do one job and exit, so that a program that
// imports the toolkit needs no second program installed. That job is the copy's role.
//
// The package that owns a role calls [Play] in its init function. The init functions of the user's packages may run in
// the copy before that, and may print, exit or hang. So every copy confirms that it has reached its role, and what it
// printed until then is kept apart from its real output: see [Handshake] for a copy that the toolkit starts, and
// [Stranded] for one that go test or a test starts.
//
// Of this repository it may import only early.
package reexec

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/process/reexec/early"
)

// Args are the first arguments of a copy that plays a role. The first is not a flag, so that an init function that
// calls flag.Parse does not exit at the second.
func Args(role string) []string { return []string{"copy", "--scratchkit-role=" + role} }

// Play runs main, and never returns, if this process has the named role.
func Play(role string, main func(args []string) (int, error)) {
	if want := Args(role); len(os.Args) > len(want) && slices.Equal(os.Args[1:1+len(want)], want) {
		play(func() (int, error) {
			Arrive()
			return main(os.Args[1+len(want):])
		})
	}
}

// Arrive confirms that this copy has reached its role. Play calls it, so only a copy that has no role in its arguments
// must call it directly.
func Arrive() {
	early.Arrive()
	if slices.Contains(early.Environ, handshakeEntry) {
		// If the starter has been killed, os.Stderr would end this copy by SIGPIPE, although a janitor then has work.
		_, _ = syscall.Write(syscall.Stderr, []byte(arrivalMark))
	}
}

// Exit ends a copy. A copy has no caller to return an error to, so Exit prints the error to stderr.
func Exit(code int, err error) {
	if err != nil {
		_, _ = os.Stderr.WriteString("scratchkit: " + err.Error() + "\n")
	}
	exit(code)
}

// Unlike os.Exit, this skips the race detector's one-second sleep.
var exit = syscall.Exit

// Self is a path that starts this binary again. On Linux it works even after mage or go run has deleted the file.
func Self() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	if path := preserved.Load(); path != nil {
		if _, err := os.Stat(*path); err == nil {
			return *path, nil
		}
	}
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program: %w", err)
	}
	return path, nil
}

var preserved atomic.Pointer[string]

// PreserveSelf keeps Self working after the binary is deleted or replaced, by copying it to path where that is needed.
// Linux has /proc, and Windows does not delete a running program.
func PreserveSelf(path string) error {
	if runtime.GOOS == "linux" || runtime.GOOS == "windows" {
		return nil
	}
	self, err := Self()
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(self)
	if err == nil {
		err = os.WriteFile(path, binary, 0o700)
	}
	if err != nil {
		return fmt.Errorf("keep a copy of this program: %w", err)
	}
	preserved.Store(&path)
	return nil
}

// Env is the environment for a copy with a [Handshake]. It is the environment that this process started with, because
// the dynamic loader and every init function are known to work in it. Settings of Go's runtime are left out.
func Env() []string {
	env := slices.DeleteFunc(slices.Clone(early.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GOGC", "GOMAXPROCS", "GOMEMLIMIT", early.StartingVariable}, name)
	})
	return append(env, handshakeEntry)
}

// Dir is the working directory for a copy: the one that this process began in, or "" if that has been removed.
func Dir() string {
	if _, err := os.Stat(early.Dir); err != nil {
		return ""
	}
	return early.Dir
}

// Stranded returns an error for a copy that recorded its start in dir and never reached its role. Call it when all
// copies have ended. With onlyIfPrinted it ignores a copy that printed nothing, for roles that are often killed on
// purpose.
func Stranded(dir, role string, onlyIfPrinted bool) error {
	entries, _ := os.ReadDir(dir) // without the directory there was no copy
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		output := strings.TrimSpace(string(data[max(0, len(data)-outputLimit):]))
		if output != "" || !onlyIfPrinted {
			return notArrived(role, "ended", output)
		}
	}
	return nil
}
