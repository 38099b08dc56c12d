package hook

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/windows"
)

// listen calls serve, in a goroutine of its own, for each asker that connects at an address.
func listen(address string, serve func(io.ReadWriteCloser)) (stop func(), err error) {
	name := `\\.\pipe\scratchkit-` + rand.Text()
	if err := os.WriteFile(filepath.Join(address, "pipe"), []byte(name), 0o600); err != nil {
		return nil, err
	}
	waiting, err := newPipeInstance(name)
	if err != nil {
		return nil, &os.PathError{Op: "create", Path: name, Err: err}
	}
	var stopping atomic.Bool
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			// An error means that the asker came first, or has ended already. A read finds out which.
			_ = windows.ConnectNamedPipe(waiting, nil)
			connected := waiting
			// Without an instance the name would be gone, and an asker would take the judge for lost.
			next, err := windows.InvalidHandle, os.ErrClosed
			if !stopping.Load() {
				next, err = newPipeInstance(name)
			}
			go serve(pipeInstance(connected))
			if err != nil {
				return
			}
			waiting = next
		}
	}()
	return func() {
		stopping.Store(true)
		for { // only a client ends the wait for one, and the pipe may be busy
			if client, err := os.OpenFile(name, os.O_RDWR, 0); err == nil {
				client.Close()
			}
			select {
			case <-stopped:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}, nil
}

// newPipeInstance uses the default access list, which lets only this account and administrators write.
func newPipeInstance(name string) (windows.Handle, error) {
	const bufferSize = 4096
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return windows.InvalidHandle, err
	}
	return windows.CreateNamedPipe(wide, windows.PIPE_ACCESS_DUPLEX, windows.PIPE_REJECT_REMOTE_CLIENTS,
		windows.PIPE_UNLIMITED_INSTANCES, bufferSize, bufferSize, 0, nil)
}

// A pipeInstance is the judge's end of one connection. Its calls block.
type pipeInstance windows.Handle

func (p pipeInstance) Read(data []byte) (int, error) {
	var done uint32
	err := windows.ReadFile(windows.Handle(p), data, &done, nil)
	if errors.Is(err, windows.ERROR_BROKEN_PIPE) {
		err = io.EOF
	}
	return int(done), err
}

func (p pipeInstance) Write(data []byte) (int, error) { return windows.Write(windows.Handle(p), data) }
func (p pipeInstance) Close() error                   { return windows.CloseHandle(windows.Handle(p)) }
