package gotest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// A wrapper borrows its package's stack from the driver, over a socket in the root. Three messages pass: the driver
// sends a cell that leads to the stack, the wrapper sends a [Use] once the tests have ended, and the driver answers
// with a [Receipt]. go starts no wrapper for a package whose pass is cached, so such a package borrows nothing.

func needsSocket(root string) string { return filepath.Join(root, "needs") }

// Use says what a package did with its stack.
type Use struct{ Used, Failed bool }

// A Receipt says what became of a stack that was returned. LogTail is set if the package should show it.
type Receipt struct {
	LogTail   string
	AppFailed bool
}

// A Lender borrows a stack, and returns a copy of model that leads to it. It must report its own failures.
type Lender func(model sandbox.Cell) (_ sandbox.Cell, giveBack func(Use) Receipt, _ error)

// Lend serves the wrappers until stop is called, which returns once every stack has been given back.
func (d *Driver) Lend(lender Lender) (stop func(), _ error) {
	listener, err := fspath.WithSocketPath(needsSocket(d.box.Root.Path), func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // a shortened path leads elsewhere by then, and the socket goes with the root
	stopped, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		defer func() { _ = listener.Close() }() // so that no wrapper waits after a failure
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(stopped, func() { conn.Close() })
			serving.Go(func() { d.serve(conn, lender) })
		}
	})
	return func() {
		_ = listener.Close()
		cancel()
		serving.Wait()
	}, nil
}

// serve ignores the errors of writes, because a wrapper that cannot read its answer fails its package.
func (d *Driver) serve(conn net.Conn, lender Lender) {
	defer conn.Close()
	cell, giveBack, err := lender(d.box.Cell)
	if err != nil {
		return
	}
	answers := gob.NewEncoder(conn)
	_ = answers.Encode(cell)
	var use Use
	if gob.NewDecoder(conn).Decode(&use) != nil {
		use.Used = true // the wrapper was killed
	}
	_ = answers.Encode(giveBack(use))
}

// A borrower is a wrapper's connection to the driver.
type borrower struct {
	conn    net.Conn
	answers *gob.Decoder
}

// borrowStack waits for a stack, if the tests need one, and replaces the plan's cell with one that leads to it.
func (w *wrapper) borrowStack() error {
	if !w.Needs {
		return nil
	}
	conn, err := fspath.WithSocketPath(needsSocket(w.Cell.Root), func(path string) (net.Conn, error) {
		return net.Dial("unix", path)
	})
	if err != nil {
		return err
	}
	w.loan, w.Cell = &borrower{conn, gob.NewDecoder(conn)}, sandbox.Cell{}
	if w.loan.answers.Decode(&w.Cell) != nil {
		return errors.New("the apps that the tests need did not start")
	}
	return nil
}

// returnStack gives the stack back, and shows its log if the package has failed with it.
func (w *wrapper) returnStack(failed bool) (appFailed bool, _ error) {
	if w.loan == nil {
		return false, nil
	}
	defer w.loan.conn.Close()
	var receipt Receipt
	err := gob.NewEncoder(w.loan.conn).Encode(Use{Used: w.usedStack, Failed: failed})
	if err == nil {
		err = w.loan.answers.Decode(&receipt)
	}
	if err != nil {
		return false, fmt.Errorf("return the apps that the tests need: %w", err)
	}
	if receipt.LogTail != "" {
		fmt.Fprintf(w.transcript.out, "the end of the logs of this package's apps:\n%s\n", receipt.LogTail)
	}
	return receipt.AppFailed, nil
}

// A stack can fail after go has cached the passes of its packages: at its next reset, its last proof or its stop. So
// those passes also depend on a token in the checkout's cache. A run takes the token away before it lends a stack, and
// puts it back only if all went well. After a failure or a KILL, the next run therefore tests every package again.

func (d *Driver) tokenFile() string { return filepath.Join(d.coverageDir, "needs-token") }

// readToken returns the token, and makes a new one if there is none.
func (d *Driver) readToken() (string, error) {
	if token, _ := os.ReadFile(d.tokenFile()); len(token) > 0 {
		return string(token), nil
	}
	token := rand.Text()
	return token, os.WriteFile(d.tokenFile(), []byte(token), 0o600)
}

// DistrustPasses keeps later runs from reusing any pass, until trust is called.
func (d *Driver) DistrustPasses() (trust func() error, _ error) {
	if d.token == "" {
		return func() error { return nil }, nil
	}
	mark := []byte(rand.Text())
	return func() error {
		if now, _ := os.ReadFile(d.tokenFile()); !bytes.Equal(now, mark) {
			return nil // another run has taken it since, and may have failed
		}
		return os.WriteFile(d.tokenFile(), []byte(d.token), 0o600)
	}, os.WriteFile(d.tokenFile(), mark, 0o600)
}
