//go:build unix

package supervisor

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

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

// serve is the main function of a supervisor. It runs one Tree for the caller.
func serve([]string) (int, error) {
	socket := os.NewFile(socketFD, "socket")
	s := &server{socket: socket, orders: gob.NewDecoder(socket), reports: gob.NewEncoder(socket)}
	// These are handled and not ignored, because the program would inherit an ignored signal.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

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
	}
	if tree.FollowCaller {
		go tree.followCaller(caller)
	}
	s.report(report{Started: tree.program})
	go s.obey(tree)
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
	_ = s.reports.Encode(r) // if the caller has died, obey notices
}

// obey carries out the caller's orders, and ends the tree if the caller dies.
func (s *server) obey(tree *Tree) {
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
