//go:build unix

package supervisor

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
)

func init() { reexec.Play(supervisorRole, serve) }

// A server is the supervisor's side of the socket.
type server struct {
	socket *os.File
	orders *gob.Decoder
	// group is nil unless the program has a group of its own on the terminal.
	group *ownGroup

	mu      sync.Mutex
	reports *gob.Encoder
}

// endingSignals make a supervisor end its tree.
var endingSignals = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}

// serve is the main function of a supervisor. It runs one Tree for the caller.
func serve([]string) (int, error) {
	socket := os.NewFile(socketFD, "socket")
	s := &server{socket: socket, orders: gob.NewDecoder(socket), reports: gob.NewEncoder(socket)}
	// These are handled and not ignored, because the program would inherit an ignored signal.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, endingSignals...)
	signal.Notify(make(chan os.Signal, 1), append(endingSignals, syscall.SIGPIPE)...)

	caller := os.Getppid()
	tree, err := s.start()
	if err != nil {
		s.report(report{Final: true, Refused: err.Error(), Result: &Result{Code: 1}})
		return 1, nil
	}
	if s.group != nil {
		signals = nil // this process is in the program's group, so a `kill 0` reaches it too
		go s.group.relay(tree.Done())
	} else if tree.Terminal {
		_, _ = syscall.Setsid() // only the leader of a group cannot, and that is the caller or one above it
		// A signal that came before was meant for the job. Stop waits for those that are still on their way.
		signal.Stop(signals)
		signals = make(chan os.Signal, 1)
		signal.Notify(signals, endingSignals...)
	}
	if tree.FollowCaller {
		go tree.followCaller(caller)
	}
	s.report(report{Started: tree.program})
	go s.serveOrders(tree)
	select {
	case sig := <-signals:
		tree.Abort(fmt.Sprintf("the supervisor got the signal %q", sig))
		<-tree.Done()
	case <-tree.Done():
	}
	result := tree.Result()
	if s.group != nil {
		s.group.finish(result.Code != 0 && !result.Stopped)
	}
	s.report(report{Final: true, Result: &result})
	runtime.KeepAlive(tree) // it has Hold, which must stay open until this process exits
	return 0, nil
}

func (s *server) start() (*Tree, error) {
	files, err := receiveFiles(s.socket)
	if err != nil {
		return nil, fmt.Errorf("receive the command's files: %w", err)
	}
	c := Command{Stdio: [3]*os.File(files[:3]), Hold: files[3]}
	if err := s.orders.Decode(&c.Config); err != nil {
		return nil, fmt.Errorf("receive the command: %w", err)
	}
	if err := os.Chdir(c.Dir); err != nil {
		return nil, err
	}
	if c.Terminal {
		surviveStopSignals()
	}
	if c.Terminal && c.OwnGroup {
		s.group = leadOwnGroup()
	}
	c.Tag.Tree(os.Getpid()).ApplyToSelf()
	c.OnViolation = func(v guard.Violation) { s.report(report{Violation: &v}) }
	return startTree(c, func() {
		if c.Daemon {
			s.report(report{Listens: true})
		}
	})
}

func (s *server) report(r report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.reports.Encode(r) // if the client has died, serveOrders notices
}

// serveOrders carries out the client's orders, and ends the tree if the client dies.
func (s *server) serveOrders(tree *Tree) {
	for {
		var o order
		switch {
		case s.orders.Decode(&o) != nil:
			tree.Abort("")
			return
		case o.Stop:
			offer(tree.stop, stopRequest{signal: o.Signal})
		case o.Report:
			s.report(report{Result: &Result{Findings: tree.Result().Findings}})
		case o.Sockets:
			s.report(report{Result: &Result{}, Sockets: tree.HeldSockets()})
		case o.CtrlC && s.group != nil:
			s.group.interrupt()
		case o.Signal != 0:
			tree.Signal(o.Signal)
		}
	}
}

// A client and its supervisor talk over a socket that is the supervisor's descriptor 3. When either one dies, the other
// sees the socket close. The client first sends the command's files, then its Config, and then any number of orders.
// Messages are gob, which unlike JSON keeps every byte of a path.
const (
	supervisorRole = "supervisor"
	socketFD       = 3
)

// An order is a message from the client about a running tree.
type order struct {
	// Signal goes to the program. With Stop, it replaces the stop signal instead.
	Signal                syscall.Signal
	Stop, Report, Sockets bool
	// CtrlC says that the caller got INT, perhaps from the terminal.
	CtrlC bool
}

// A report is a message from the supervisor.
type report struct {
	// Started is the program's process id. Refused says why the program could not start.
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

// receiveFiles returns io.EOF if the client has gone.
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
