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

func (tcp) check() error { return nil }

func (tcp) newAttempt(w *waiter) attempt { return w.dial }

// dial finds the loopback address at which the app itself listens.
func (w *waiter) dial(ctx context.Context) (pollRate, error) {
	var first, notTheApp error
	dialer := net.Dialer{Timeout: time.Second, KeepAlive: -1}
	for _, address := range w.loopbacks() {
		conn, err := dialer.DialContext(ctx, "tcp", address.String())
		if err == nil {
			conn.Close()
			notTheApp = w.verify(address)
			if notTheApp == nil {
				w.answered = address
				return pollFast, nil
			}
		} else if first == nil {
			first = err
		}
	}
	if notTheApp != nil {
		return pollMedium, notTheApp
	}
	if call := (*os.SyscallError)(nil); errors.As(first, &call) {
		first = call.Err
	}
	next := pollFast
	if w.Wake != nil {
		next = pollUntilWoken
	}
	return next, fmt.Errorf("port %d: %w", w.Port, first)
}
