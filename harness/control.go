package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// maxSocketPath is the shortest limit among the systems.
const maxSocketPath = 103

// A reply is the body of every answer on the control socket.
type reply struct {
	appInfo
	Needs []appInfo `json:"needs,omitempty"`
	// Error is for any client; Failures lets Attach rebuild its types.
	Error    string    `json:"error,omitempty"`
	ExitCode int       `json:"exitCode,omitempty"`
	Failures []failure `json:"failures,omitempty"`
}

type failure struct {
	Isolation *IsolationError `json:"isolation,omitempty"`
	App       string          `json:"app,omitempty"`
	Step      string          `json:"step,omitempty"`
	Message   string          `json:"message,omitempty"`
	LogTail   string          `json:"logTail,omitempty"`
}

func failureOf(err error) (f failure) {
	if app := (*AppError)(nil); errors.As(err, &app) {
		return failure{App: app.App, Step: app.Step, Message: app.Err.Error(), LogTail: app.LogTail}
	}
	if !errors.As(err, &f.Isolation) {
		f.Message = err.Error()
	}
	return f
}

func (f failure) err() error {
	switch {
	case f.Isolation != nil:
		return f.Isolation
	case f.Step != "":
		return &AppError{App: f.App, Step: f.Step, Err: errors.New(f.Message), LogTail: f.LogTail}
	}
	return errors.New(f.Message)
}

// serveControl opens the socket by which a suite reaches its run. The root's mode keeps other users out.
func (a *instance) serveControl() error {
	path := a.private("control")
	if len(path) > maxSocketPath {
		if runtime.GOOS != "linux" {
			return keyerr.At(fmt.Errorf("%s is too long for a socket; choose a shorter SCRATCH_BASE", path))
		}
		dir, err := os.Open(a.private(""))
		if err != nil {
			return err
		}
		a.before = append(a.before, func() { dir.Close() })
		path = fmt.Sprintf("/proc/%d/fd/%d/control", os.Getpid(), dir.Fd())
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return fmt.Errorf("open the control socket: %w", err)
	}
	// By then the app may have put a link on the way to it.
	listener.SetUnlinkOnClose(false)
	a.app.info.Control = path

	server := &http.Server{Handler: a.routes(), ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	served := make(chan struct{})
	go func() {
		defer close(served)
		defer func() { _ = listener.Close() }() // Serve may have closed it
		select {
		case <-a.up:
			_ = server.Serve(listener) // until Close
		case <-a.group.life.Done():
		}
	}()
	a.before = append(a.before, func() {
		_ = server.Close()
		<-served
	})
	return nil
}

func (a *instance) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, failed int, work func(request context.Context) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := work(r.Context())
			w.Header().Set("Content-Type", "application/json")
			if err != nil {
				w.WriteHeader(failed)
			}
			_ = json.NewEncoder(w).Encode(a.reply(err)) // fails only if the client has gone
		})
	}
	route("GET /app", http.StatusOK, func(context.Context) error { return a.app.Err() })
	// A client that hangs up must not leave the app half restarted.
	route("POST /restart", http.StatusInternalServerError, func(context.Context) error { return a.app.Restart(context.Background()) })
	route("POST /prove", http.StatusInternalServerError, a.app.Prove)
	route("GET /died", http.StatusOK, func(request context.Context) error {
		select {
		case <-a.group.died:
		case <-request.Done():
		}
		return nil
	})
	return mux
}

func (a *instance) reply(err error) reply {
	r := reply{appInfo: a.app.describe(), ExitCode: ExitCode(err)}
	for _, need := range a.allNeeds() {
		r.Needs = append(r.Needs, need.app.describe())
	}
	if err != nil {
		r.Error = err.Error()
	}
	keyerr.Each(err, func(_ []string, err error) { r.Failures = append(r.Failures, failureOf(err)) })
	return r
}
