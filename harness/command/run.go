package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/process/supervisor"
)

// Run starts a command and waits until its tree is gone. If the context ends
// first, it stops the tree and returns the context's cause. How the program
// itself ended is in the Result. A nil Runner means Supervised.
func Run(ctx context.Context, runner Runner, cmd Cmd) (Result, error) {
	if runner == nil {
		runner = Supervised
	}
	p, err := runner.Start(ctx, cmd)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-p.Done():
		return p.Result(), nil
	case <-ctx.Done():
		awaitOwnCleanUp(p, cmd, context.Cause(ctx))
		p.Stop()
		return p.Result(), context.Cause(ctx)
	}
}

// awaitOwnCleanUp lets Ctrl-C reach a program on the terminal, and gives it its grace period. The stop signal would cut
// short the clean-up that it has just begun.
func awaitOwnCleanUp(p Process, cmd Cmd, cause error) {
	var interrupt interface{ MayBeCtrlC() bool }
	if cmd.Terminal && errors.As(cause, &interrupt) && interrupt.MayBeCtrlC() && supervisor.HasTerminal() {
		if own, ok := p.(process); ok {
			own.passCtrlC()
		}
		select {
		case <-p.Done():
		case <-time.After(cmd.stopGrace()):
		}
	}
}

// Output runs a command and returns the first 16 MiB of its standard output.
// Anything but an exit with 0 is an error that quotes its standard error.
func Output(ctx context.Context, runner Runner, cmd Cmd) ([]byte, error) {
	stdout, output, err := capture(16 << 20)
	if err != nil {
		return nil, err
	}
	stderr, complaints, err := capture(8 << 10)
	if err != nil {
		output()
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	result, err := Run(ctx, runner, cmd)
	out, complaint := output(), strings.TrimSpace(string(complaints()))
	if err != nil || result.Err() == nil {
		return out, err
	}
	if complaint != "" {
		complaint = ": " + complaint
	}
	return out, fmt.Errorf("%s: %w%s", strings.Join(cmd.Args, " "), result.Err(), complaint)
}

// capture gives a pipe, and a function that closes it and returns what was written.
func capture(limit int64) (*os.File, func() []byte, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, fmt.Errorf("make a pipe: %w", err)
	}
	read := make(chan []byte, 1)
	go func() {
		data, _ := io.ReadAll(io.LimitReader(r, limit))
		_, _ = io.Copy(io.Discard, r)
		read <- data
	}()
	return w, func() []byte {
		w.Close()
		defer r.Close()
		// Outside Linux a daemon can escape the supervisor and keep the pipe open.
		_ = r.SetReadDeadline(time.Now().Add(5 * time.Second))
		return <-read
	}, nil
}
