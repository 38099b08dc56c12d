package console

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
)

// maxWait is how long, in total, the writes to one output may block after [LimitWaiting].
const maxWait = time.Second

var (
	// writing keeps the messages of parallel targets apart, however long they are. It also guards waited.
	writing sync.Mutex
	waited  = map[io.Writer]time.Duration{}

	limited = make(chan struct{})
	limit   = sync.OnceFunc(func() { close(limited) })
)

// LimitWaiting makes every console give up on an output that blocks, such as a pipe that nobody reads.
// Call it when the process has been told to stop. Until then, a slow reader such as a pager loses nothing.
func LimitWaiting() { limit() }

// Write writes data unchanged.
func (c *Console) Write(data []byte) (int, error) {
	writing.Lock()
	defer writing.Unlock()
	if waited[c.out] >= maxWait {
		return 0, os.ErrDeadlineExceeded
	}
	// A write to an inherited descriptor cannot be cancelled, so it runs in a goroutine that can be left behind.
	done, own := make(chan error, 1), bytes.Clone(data)
	go func() {
		_, err := c.out.Write(own)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-limited:
		start := time.Now()
		select {
		case err = <-done:
		case <-time.After(maxWait - waited[c.out]):
			err = os.ErrDeadlineExceeded
		}
		waited[c.out] += time.Since(start)
	}
	if err != nil {
		return 0, err
	}
	return len(data), nil
}
