package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// A request may rightly take as long as a build or a boot, so it has no time limit of its own. Instead, the client asks
// the stack for a sign of life while it waits, and gives up when none comes.

const (
	probeEvery = time.Second
	// silenceLimit is how long a stack may take to give a sign of life.
	silenceLimit = 10 * time.Second
)

// ErrNoAnswer is in the error of a call to a stack whose process is suspended or hangs.
var ErrNoAnswer = errors.New("has not answered for " + silenceLimit.String())

// rootOf returns the root that holds a control socket.
func rootOf(socket string) string { return filepath.Dir(filepath.Dir(socket)) }

func noAnswer(socket string) error {
	who := "the process that holds the stack"
	if p := root.Holder(rootOf(socket)); p != nil {
		who = fmt.Sprintf("process %d, which holds the stack,", p.Pid)
	}
	err := fmt.Errorf("%s %w. If it is suspended, resume it with fg or kill -CONT; `scratch down` ends a live stack "+
		"in any state", who, ErrNoAnswer)
	return &event.AppError{Step: "control", Err: err}
}

// silentSockets holds those whose last request has timed out. A verb may make several more requests to wind up, and
// these do not each wait for the whole limit.
var silentSockets sync.Map

func isSilent(outer context.Context, socket string) bool {
	limit := silenceLimit
	if _, wasSilent := silentSockets.Load(socket); wasSilent {
		limit = probeEvery
	}
	ctx, cancel := event.WithTimeout(outer, limit, ErrNoAnswer)
	defer cancel()
	conn, err := dial(ctx, socket)
	if err != nil {
		return false // a stack that is stopping closes its sockets before it answers
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// net/http answers this request itself, so it waits for no lock and does not count as use.
	if _, err = io.WriteString(conn, "OPTIONS * HTTP/1.0\r\n\r\n"); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if err == nil {
		silentSockets.Delete(socket)
	}
	return err != nil && errors.Is(context.Cause(ctx), ErrNoAnswer)
}

// dialWatched returns a connection that fails with [ErrNoAnswer] if the stack falls silent.
func dialWatched(ctx context.Context, socket string) (net.Conn, error) {
	conn, err := dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{Conn: conn, socket: socket}
	watched.life, watched.end = context.WithCancelCause(context.Background())
	go watched.watch()
	return watched, nil
}

type watchedConn struct {
	net.Conn
	socket string
	life   context.Context
	end    context.CancelCauseFunc
}

func (c *watchedConn) watch() {
	for {
		select {
		case <-c.life.Done():
			return
		case <-time.After(probeEvery):
		}
		if isSilent(c.life, c.socket) {
			silentSockets.Store(c.socket, true)
			c.end(noAnswer(c.socket))
			c.Conn.Close()
		}
	}
}

func (c *watchedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if err == nil {
		silentSockets.Delete(c.socket)
	} else if cause := context.Cause(c.life); errors.Is(cause, ErrNoAnswer) {
		err = cause
	}
	return n, err
}

func (c *watchedConn) Close() error {
	c.end(nil)
	return c.Conn.Close()
}
