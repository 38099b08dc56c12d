//go:build unix

package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// The caller and its supervisor speak gob, which unlike JSON keeps every byte
// of a path, over a socket that is the supervisor's descriptor 3. Its end tells
// either side that the other has died.
const (
	supervisorRole = "supervisor"
	lineFD         = 3
)

// request is the caller's first message.
type request struct {
	Path             string
	Args, Env        []string
	StopSignal       syscall.Signal
	StopGrace        time.Duration
	Daemon, Portable bool
	User             *User
	Policy           *guard.Policy
	Guard            guard.Status
	Tag              proc.Tag
}

// order is every later one.
type order struct {
	Signal                syscall.Signal
	Stop, Report, Sockets bool
}

// report is every message of the supervisor.
type report struct {
	// Started is the program's process id, and Refused why there is none.
	Started   int
	Refused   string
	Violation *guard.Violation
	// Listens says that the guard has let a listen through.
	Listens bool
	// Result answers an order, or is Final.
	Result *Result
	Final  bool
	// Sockets holds the inodes of the tree's sockets, beside a Result that answers an order for them.
	Sockets map[uint64]bool
}

// socketPair gives two blocking sockets that no child inherits by accident.
func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|socketCloseOnExec, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket pair: %w", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "line"), os.NewFile(uintptr(fds[1]), "line"), nil
}

// ownEnv is the environment of a copy of this binary: the command's, since other
// packages' init functions run in it too, less what would steer its runtime.
func ownEnv(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		switch name {
		case "GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTRACEBACK", "GORACE", "LD_PRELOAD", "LD_LIBRARY_PATH":
			return true
		}
		return false
	})
}

// explainFork names the cause of EBADF: a new child moves its descriptors above the highest, and so past the limit.
func explainFork(err error) error {
	if errors.Is(err, syscall.EBADF) {
		return syscall.EMFILE
	}
	return err
}

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func signalNumber(name string) syscall.Signal { return unix.SignalNum(name) }

// Exec replaces this process with a program. It returns only on failure.
func Exec(path string, args, env []string) error { return syscall.Exec(path, args, env) }
