package ready

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// TCP holds when the app's port accepts a connection, on 127.0.0.1 or ::1.
func TCP() Probe { return Probe{[]condition{tcp{}}} }

type tcp struct{}

func (tcp) String() string { return "tcp" }

func (tcp) fault() error { return nil }

func (tcp) begin(w *waiter) attempt { return w.dial }

// dial finds the loopback address at which the app itself listens.
func (w *waiter) dial(ctx context.Context) (pace, error) {
	var first, stranger error
	dialer := net.Dialer{Timeout: time.Second, KeepAlive: -1}
	for _, address := range w.loopbacks() {
		conn, err := dialer.DialContext(ctx, "tcp", address.String())
		if err == nil {
			conn.Close()
			if stranger = w.verify(address); stranger == nil {
				w.answered = address
				return brisk, nil
			}
		} else if first == nil {
			first = err
		}
	}
	if stranger != nil {
		return steady, stranger
	}
	if call := (*os.SyscallError)(nil); errors.As(first, &call) {
		first = call.Err
	}
	next := brisk
	if w.Wake != nil {
		next = backstop
	}
	return next, fmt.Errorf("port %d: %w", w.Port, first)
}
