package ports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// holderWait limits the wait for a holder's answer, which may be stopped or hung.
const holderWait = 500 * time.Millisecond

func machineLocks() locks { return socketLocks{} }

// socketLocks holds a port as an abstract socket, which has the scope of a TCP
// port (the network namespace), needs no file, and closes when its process exits. Go
// opens it close-on-exec, so no child keeps it alive.
type socketLocks struct{}

// socketName is shared by every version of this package: a change would let two
// checkouts lease one port.
func socketName(port int) string { return "@scratchkit/port/" + strconv.Itoa(port) }

func (socketLocks) lock(port int, holder string) (func() error, error) {
	l, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: socketName(port)})
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, errLeased
	}
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		answer(l, sanitize(holder))
	}()
	return func() error {
		err := l.Close()
		<-done
		return err
	}, nil
}

// answer tells every caller who holds the lease, until l is closed.
func answer(l net.Listener, holder string) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(20 * time.Millisecond) // out of descriptors; the lease still holds
			continue
		}
		// The text fits the socket's buffer, so a caller cannot make this block.
		fmt.Fprint(conn, holder)
		conn.Close()
	}
}

func (socketLocks) holder(ctx context.Context, port int) (string, bool) {
	ctx, cancel := context.WithTimeout(ctx, holderWait)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socketName(port))
	if err != nil {
		// EAGAIN is the full queue of a holder that does not answer.
		return "", errors.Is(err, unix.EAGAIN)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	pid := peerPID(conn.(*net.UnixConn))
	text, _ := io.ReadAll(io.LimitReader(conn, maxHolder)) // a silent holder still has a pid
	who := sanitize(string(text))
	if pid != 0 {
		if who == "" {
			who = processName(strconv.Itoa(pid))
		}
		who = strings.TrimSpace(fmt.Sprintf("%s (pid %d)", who, pid))
	}
	return who, true
}

// peerPID returns 0 for a process outside this PID namespace.
func peerPID(conn *net.UnixConn) (pid int) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // on failure, pid stays 0
		if cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = int(cred.Pid)
		}
	})
	return pid
}

// listener names the process that listens on port, or only its user where /proc
// hides that user's descriptors. It returns "" if nothing is known.
func listener(ctx context.Context, port int) string {
	inode, uid := listeningSocket(port)
	if inode == "" {
		return ""
	}
	// Here and below, skip whatever cannot be read.
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		pid := p.Name()
		if ctx.Err() == nil && integer().MatchString(pid) && hasOpen(pid, "socket:["+inode+"]") {
			return fmt.Sprintf("%s (pid %s)", processName(pid), pid)
		}
	}
	return "a process of uid " + uid
}

func listeningSocket(port int) (inode, uid string) {
	const local, state, owner, node, listening = 1, 3, 7, 9, "0A"
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		data, _ := os.ReadFile(table)
		for line := range strings.Lines(string(data)) {
			f := strings.Fields(line)
			if len(f) > node && f[state] == listening && strings.HasSuffix(f[local], suffix) {
				return f[node], f[owner]
			}
		}
	}
	return "", ""
}

func hasOpen(pid, target string) bool {
	dir := "/proc/" + pid + "/fd/"
	descriptors, _ := os.ReadDir(dir)
	for _, fd := range descriptors {
		if link, _ := os.Readlink(dir + fd.Name()); link == target {
			return true
		}
	}
	return false
}

// processName leaves out the arguments, which may hold secrets.
func processName(pid string) string {
	name, _ := os.ReadFile("/proc/" + pid + "/comm")
	return sanitize(string(name))
}
