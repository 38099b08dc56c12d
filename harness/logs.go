package harness

import (
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// The log files, in the private directory of the root.
const appLogFile, probeLogFile = "log", "probe.log"

// logs holds the output of one app.
type logs struct {
	// app gets the output of the build, of init and of the app. probe gets that of ready commands, if there are any.
	app, probe logfile.File
	stopStream func()
}

// open makes the files, and streams the app's output to spec.Log. It holds mu during each write to that.
func (l *logs) open(spec Spec, box *sandbox.Sandbox, mu *sync.Mutex) (err error) {
	if l.app, err = logfile.Create(box.Private(appLogFile)); err != nil {
		return err
	}
	if spec.Log != nil {
		l.stopStream = l.app.Stream(func(text []byte) error {
			mu.Lock()
			defer mu.Unlock()
			_, err := spec.Log.Write(text)
			return err
		})
	}
	if len(spec.Ready.Commands()) > 0 {
		l.probe, err = logfile.Create(box.Private(probeLogFile))
	}
	return err
}

// tail returns the end of what the app wrote after an offset. It says so if a full disk may have cut that short.
func (l *logs) tail(from int64) string {
	tail := l.app.Tail(from)
	if l.app.DiskFull() {
		return strings.TrimPrefix(tail+"\n(the disk that holds the root is full)", "\n")
	}
	return tail
}

func (l *logs) close() {
	if l.stopStream != nil {
		l.stopStream()
	}
	// Only child processes write to them, so a failed close loses nothing.
	_, _ = l.app.Close(), l.probe.Close()
}
