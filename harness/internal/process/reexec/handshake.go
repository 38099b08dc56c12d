package reexec

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	handshakeEntry = "SCRATCHKIT_HANDSHAKE=1"
	// arrivalMark is what a copy writes to stderr when it reaches its role.
	arrivalMark = "\x00scratchkit: arrived\x00"
	// arrivalLimit is how long the init functions of a copy may take.
	arrivalLimit = time.Minute
	// outputLimit is how much of a copy's output is kept for an error message.
	outputLimit = 4 << 10
)

// A Handshake learns whether a copy reached its role, and keeps what it prints.
type Handshake struct {
	// Output must be the copy's stdout and stderr. Close it once the copy has started.
	Output *os.File

	role           string
	arrived, ended chan struct{}
	mu             sync.Mutex
	text           []byte
}

// NewHandshake prepares for a copy that will be started with [Args] and [Env].
func NewHandshake(role string) (*Handshake, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("make a pipe: %w", err)
	}
	h := &Handshake{Output: w, role: role, arrived: make(chan struct{}), ended: make(chan struct{})}
	go h.read(r)
	return h, nil
}

func (h *Handshake) read(r *os.File) {
	defer close(h.ended)
	defer r.Close()
	arrive := sync.OnceFunc(func() { close(h.arrived) })
	buf := make([]byte, 1024)
	for {
		n, err := r.Read(buf)
		h.mu.Lock()
		h.text = append(h.text, buf[:n]...)
		if _, after, found := bytes.Cut(h.text, []byte(arrivalMark)); found {
			h.text = after
			arrive()
		}
		h.text = h.text[max(0, len(h.text)-outputLimit):]
		h.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// Wait returns nil once the copy has reached its role. Otherwise the error quotes what the copy printed.
func (h *Handshake) Wait() error {
	limit := time.NewTimer(arrivalLimit)
	defer limit.Stop()
	select {
	case <-h.arrived:
	case <-h.ended:
	case <-limit.C:
		return notArrived(h.role, fmt.Sprintf("hung for %v", arrivalLimit), h.printed())
	}
	select {
	case <-h.arrived:
		return nil
	default:
		return notArrived(h.role, "ended", h.printed())
	}
}

// LastOutput is the end of what a copy that has exited printed in its role, such as a panic.
func (h *Handshake) LastOutput() string {
	select {
	case <-h.ended:
	case <-time.After(time.Second): // a process that an init function started may still hold the pipe
	}
	return h.printed()
}

func (h *Handshake) printed() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.TrimSpace(string(h.text))
}

func notArrived(role, what, output string) error {
	if output == "" {
		output = "(nothing)"
	}
	return fmt.Errorf("a copy of this program %s before it could act as the %s. "+
		"The init functions of imported packages run in every copy, and must return. It printed:\n%s",
		what, role, output)
}
