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
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/mask"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// maxSocketPath is the shortest limit among the systems.
const maxSocketPath = 103

// A reply is the body of every answer on the control socket.
type reply struct {
	appInfo
	Needs []appInfo `json:"needs,omitempty"`
	// Others are the rest of the stack: the apps that this one does not need.
	Others []appInfo `json:"others,omitempty"`
	// Env is what App.Env returns.
	Env map[string]string `json:"env,omitempty"`
	// Error is for any client; Failures lets Attach rebuild its types.
	Error    string    `json:"error,omitempty"`
	ExitCode int       `json:"exitCode,omitempty"`
	Failures []failure `json:"failures,omitempty"`
}

// err joins the failures of a reply.
func (r reply) err() error {
	var errs []error
	for _, f := range r.Failures {
		errs = append(errs, f.err())
	}
	return errors.Join(errs...)
}

type failure struct {
	Isolation *IsolationError `json:"isolation,omitempty"`
	App       string          `json:"app,omitempty"`
	Step      string          `json:"step,omitempty"`
	Message   string          `json:"message,omitempty"`
	LogTail   string          `json:"logTail,omitempty"`
	// Config is set for a ConfigError.
	Config bool `json:"config,omitempty"`
}

func failureOf(err error) (f failure) {
	if app := (*AppError)(nil); errors.As(err, &app) {
		return failure{App: app.App, Step: app.Step, Message: mask.Text(app.Err.Error()), LogTail: app.LogTail}
	}
	if !errors.As(err, &f.Isolation) {
		f.Message, f.Config = err.Error(), errors.As(err, new(*ConfigError))
	}
	return f
}

func (f failure) err() error {
	switch {
	case f.Isolation != nil:
		return f.Isolation
	case f.Config:
		return &ConfigError{Err: errors.New(f.Message)}
	case f.Step != "":
		return &AppError{App: f.App, Step: f.Step, Err: errors.New(f.Message), LogTail: f.LogTail}
	}
	return errors.New(f.Message)
}

// A controlServer answers on the socket through which a suite reaches its run. The root's mode keeps other users out.
type controlServer struct {
	path   string
	server *http.Server
	done   chan struct{}
}

// serveControl opens an app's control socket. Requests wait until up is closed, unless life ends first.
func serveControl(life context.Context, app *App, box *sandbox.Sandbox, up <-chan struct{}) (*controlServer, error) {
	c := &controlServer{path: box.Private("control"), done: make(chan struct{})}
	if len(c.path) > maxSocketPath && runtime.GOOS != "linux" {
		setting := box.Spec.Base.Setting()
		return nil, keyerr.At(fmt.Errorf("%s is too long for a socket; choose a shorter %s", c.path, setting))
	}
	listener, err := withShortPath(c.path, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path})
	})
	if err != nil {
		return nil, fmt.Errorf("open the control socket: %w", err)
	}
	// Removing the socket by name is unsafe, because by then the app may have put a link on the way to it.
	listener.SetUnlinkOnClose(false)

	c.server = &http.Server{
		Handler: controlRoutes(app), ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() {
		defer close(c.done)
		defer func() { _ = listener.Close() }() // Serve may have closed it
		select {
		case <-up:
			_ = c.server.Serve(listener) // until close
		case <-life.Done():
		}
	}()
	return c, nil
}

func (c *controlServer) close() {
	_ = c.server.Close()
	<-c.done
}

func controlRoutes(app *App) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, statusOnError int, work func(request context.Context) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			writeReply(w, app, work(r.Context()), statusOnError)
		})
	}
	route("GET /app", http.StatusOK, func(context.Context) error { return app.Err() })
	route("POST /restart", http.StatusInternalServerError, func(request context.Context) error {
		// A client that disconnects must not leave the app half restarted.
		return app.Restart(context.WithoutCancel(request))
	})
	route("POST /reset", http.StatusInternalServerError, func(request context.Context) error {
		return app.Reset(context.WithoutCancel(request))
	})
	route("POST /prove", http.StatusInternalServerError, app.Prove)
	route("GET /died", http.StatusOK, func(request context.Context) error {
		select {
		case <-app.Died():
		case <-request.Done():
		}
		return nil
	})
	route("POST /rebuild", http.StatusInternalServerError, func(request context.Context) error {
		return app.Rebuild(context.WithoutCancel(request))
	})
	a := app.local
	mux.HandleFunc("POST /down", a.serveDown)
	mux.HandleFunc("POST /clone", a.serveClone)
	mux.HandleFunc("GET /visit", a.stack.serveVisit)
	mux.Handle("POST /exec/setup", serveQuery(func(bool) execSetup { return a.execSetup() }))
	mux.Handle("POST /masked", serveQuery(func(bool) map[string]string { return mask.Values() }))
	mux.HandleFunc("GET /log", a.serveLog)
	mux.Handle("POST /exec/advice", serveQuery(a.advise))
	return a.stack.visitors.count(mux)
}

// writeReply answers with one line of JSON.
func writeReply(w http.ResponseWriter, app *App, err error, statusOnError int) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(statusOnError)
	}
	_ = json.NewEncoder(w).Encode(newReply(app, err)) // fails only if the client has gone
}

func newReply(app *App, err error) reply {
	r := reply{appInfo: app.describe(), Env: app.local.clientVariables(), ExitCode: ExitCode(err)}
	for _, need := range app.Needs() {
		r.Needs = append(r.Needs, need.describe())
	}
	for _, other := range app.local.stack.apps {
		if other.app != app && !slices.Contains(app.info.NeedNames, other.spec.Name) {
			r.Others = append(r.Others, other.app.describe())
		}
	}
	if err != nil {
		r.Error = err.Error()
	}
	keyerr.Each(err, func(_ []string, err error) { r.Failures = append(r.Failures, failureOf(err)) })
	return r
}

// withShortPath calls use with the path of a socket. One that is too long is shortened through Linux's /proc.
func withShortPath[T any](path string, use func(string) (T, error)) (none T, _ error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

func dialControl(ctx context.Context, socket string) (net.Conn, error) {
	return withShortPath(socket, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}
