//go:build unix

package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// A caller and its supervisor talk over a socket that is the supervisor's descriptor 3. When either one dies, the
// other sees the socket close. The caller first sends the command's files, then a request, and then any number of
// orders. Messages are gob, which unlike JSON keeps every byte of a path.
const (
	supervisorRole = "supervisor"
	socketFD       = 3
)

// An order is a message from the caller about a running tree.
type order struct {
	// Signal goes to the program. With Stop, it replaces the stop signal instead.
	Signal                syscall.Signal
	Stop, Report, Sockets bool
	// CtrlC says that the caller got INT, perhaps from the terminal.
	CtrlC bool
}

// A report is a message from the supervisor.
type report struct {
	// Started is the program's process id, and Refused says why there is none.
	Started   int
	Refused   string
	Violation *guard.Violation
	// Listens says that the guard has allowed a listen.
	Listens bool
	// Result answers an order, unless it is Final.
	Result *Result
	Final  bool
	// Sockets comes with the Result that answers an order for the tree's sockets.
	Sockets map[uint64]bool
}

// commandFiles are the three standard files and Command.Hold. Any may be nil.
type commandFiles [4]*os.File

// send writes one byte, with a bit set for each file whose descriptor comes with it.
func (files commandFiles) send(socket *os.File) error {
	var present byte
	var fds []int
	for i, file := range files {
		if file != nil {
			present, fds = present|1<<i, append(fds, int(file.Fd()))
		}
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	defer runtime.KeepAlive(files)
	for {
		if err := unix.Sendmsg(int(socket.Fd()), []byte{present}, rights, nil, 0); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// receiveFiles returns io.EOF if the caller has gone.
func receiveFiles(socket *os.File) (files commandFiles, err error) {
	present, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4*len(files)))
	var n, size int
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		n, size, _, _, err = unix.Recvmsg(int(socket.Fd()), present, control, 0)
	}
	if err != nil || n == 0 {
		return files, cmp.Or(err, io.EOF)
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	for i := range files {
		if present[0]&(1<<i) == 0 {
			continue
		}
		if len(fds) == 0 {
			return files, unix.EMFILE // the kernel drops the descriptors that do not fit
		}
		files[i], fds = os.NewFile(uintptr(fds[0]), "file of the command"), fds[1:]
	}
	return files, nil
}

// socketPair returns two blocking sockets that no child inherits by accident.
func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|socketCloseOnExec, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket pair: %w", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}
