package gotest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// go test holds a package's output back until the package ends, and a refused call can hang a test until its
// time-out. So each wrapper also appends its first violations to a file in the root, as lines of JSON, and the
// driver follows that file.
const (
	maxLivePerPackage = 20
	followEvery       = 100 * time.Millisecond
)

type liveViolation struct {
	Outcome   Outcome // names the package
	Violation guard.Violation
}

func liveFile(root string) string { return filepath.Join(root, "live") }

// announce is called by the guard, for one violation at a time.
func (w *wrapper) announce(v guard.Violation) {
	if w.announced++; w.announced > maxLivePerPackage {
		return
	}
	// A failure loses only the early warning. The report has every violation.
	file, err := os.OpenFile(liveFile(w.Cell.Root), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	o := Outcome{Package: w.outcome.Package, Dir: w.outcome.Dir, Cell: w.outcome.Cell}
	_ = json.NewEncoder(file).Encode(liveViolation{o, v})
}

// Follow calls show, in another goroutine, for violations as they happen. Stop returns after the last call.
func (d *Driver) Follow(show func(guard.Violation)) (stop func()) {
	stopping := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		ticker := time.NewTicker(followEvery)
		defer ticker.Stop()
		for shown := 0; ; {
			select {
			case <-stopping:
				return
			case <-ticker.C:
			}
			data, _ := os.ReadFile(liveFile(d.box.Root.Path)) // missing until the first violation
			for line := range bytes.Lines(data[min(shown, len(data)):]) {
				if !bytes.HasSuffix(line, []byte("\n")) {
					break
				}
				shown += len(line)
				if live := (liveViolation{}); json.Unmarshal(line, &live) == nil {
					show(d.advised(live.Outcome, live.Violation))
				}
			}
		}
	})
	return func() {
		close(stopping)
		following.Wait()
	}
}
