//go:build unix

package hook

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// listen calls serve, in a goroutine of its own, for each asker that connects at an address.
func listen(address string, serve func(io.ReadWriteCloser)) (stop func(), err error) {
	knock, err := makeFIFO(filepath.Join(address, "knock"))
	if err != nil {
		return nil, err
	}
	tickets, err := makeFIFO(filepath.Join(address, "tickets"))
	if err != nil {
		return nil, errors.Join(err, knock.Close())
	}
	var stopping atomic.Bool
	stopped := make(chan struct{})
	go func() {
		// If these close early, askers learn that the judge is gone.
		defer close(stopped)
		defer knock.Close()
		defer tickets.Close()
		for n := 0; ; n++ {
			if _, err := knock.Read(make([]byte, 1)); err != nil || stopping.Load() {
				return
			}
			ticket := fmt.Sprintf("%08x", n)
			if accept(filepath.Join(address, ticket), serve) != nil {
				ticket = "no-room-" // names no FIFO, so this asker reports that it is lost
			}
			if _, err := tickets.WriteString(ticket); err != nil {
				return
			}
		}
	}()
	return func() {
		stopping.Store(true)
		_, _ = knock.Write([]byte{0}) // on macOS, closing a FIFO does not end a read
		<-stopped
		releaseUnused(address)
	}, nil
}

// makeFIFO opens both ends, so that the open does not wait and a read never finds the end.
func makeFIFO(path string) (*os.File, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// accept makes the FIFOs of one connection, and serves it once the asker has opened them.
func accept(prefix string, serve func(io.ReadWriteCloser)) error {
	answer, err := makeFIFO(prefix + ".answer")
	if err != nil {
		return err
	}
	if err := unix.Mkfifo(prefix+".ask", 0o600); err != nil {
		return errors.Join(err, answer.Close())
	}
	go func() {
		defer answer.Close()
		if ask, err := os.Open(prefix + ".ask"); err == nil {
			serve(fifoPair{ask, answer})
		}
		_, _ = os.Remove(prefix+".ask"), os.Remove(prefix+".answer") // or they go with the address
	}()
	return nil
}

type fifoPair struct {
	io.ReadCloser
	io.Writer
}

// releaseUnused ends the waits for askers that were killed while they connected.
func releaseUnused(address string) {
	entries, _ := os.ReadDir(address)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".ask" {
			continue
		}
		if f, err := os.OpenFile(filepath.Join(address, entry.Name()), os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
			f.Close()
		}
	}
}
