package control

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
)

// A Host is a stack that this process runs, with what only its control sockets need.
type Host interface {
	Handle
	// Use counts the stack as in use until done is called.
	Use() (done func())
	// Log returns the end of an app's log, masked.
	Log(app string) string
	// Clone boots one more stack from the same plan and passes it to ready. It returns once that stack has stopped,
	// which the end of ctx also brings about.
	Clone(ctx context.Context, ready func(Handle)) error
}

// writeLimit is how long an answer may wait for a client that does not read.
const writeLimit = 5 * time.Second

// Serve answers on an app's control socket until stop is called. The mode of the root keeps other users out.
func Serve(host Host, app, path string) (stop func(), err error) {
	listener, err := fspath.WithSocketPath(path, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path})
	})
	if err != nil {
		return nil, fmt.Errorf("open the control socket: %w", err)
	}
	// Removing the socket by name is unsafe, because by then the app may have put a symlink on the way to it.
	listener.SetUnlinkOnClose(false)
	s := &server{host: host, app: app}
	routes := sync.OnceValue(s.routes) // most runs get no request
	httpServer := &http.Server{
		ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer crashOnPanic()
			defer host.Use()()
			routes().ServeHTTP(w, r)
		}),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = httpServer.Serve(listener) }) // it ends with ErrServerClosed
	return func() {
		_ = httpServer.Close()
		serving.Wait()
	}, nil
}

// crashOnPanic ends the process after a panic, as any other goroutine would. net/http would swallow the panic, and go
// on with a stack whose state is unknown.
func crashOnPanic() {
	if value := recover(); value != nil {
		go panic(fmt.Sprintf("%v\n\n%s", value, debug.Stack()))
		select {}
	}
}

// A server answers for one app.
type server struct {
	host Host
	app  string
}

func (s *server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	ask := func(pattern string, work func(request context.Context) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.reply(w, s.host, work(r.Context()), http.StatusOK)
		})
	}
	// A client that disconnects must not leave an app half restarted.
	act := func(pattern string, work func(context.Context) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.reply(w, s.host, work(context.WithoutCancel(r.Context())), http.StatusInternalServerError)
		})
	}
	ask("GET /app", func(context.Context) error { return s.host.Err() })
	ask("GET /died", func(request context.Context) error {
		select {
		case <-s.host.Died():
		case <-request.Done():
		}
		return nil
	})
	act("POST /restart", func(ctx context.Context) error { return s.host.Restart(ctx, s.app, false) })
	act("POST /rebuild", func(ctx context.Context) error { return s.host.Restart(ctx, s.app, true) })
	act("POST /stop", func(ctx context.Context) error { return s.host.Halt(ctx, s.app) })
	act("POST /start", func(ctx context.Context) error { return s.host.Resume(ctx, s.app) })
	act("POST /reset", s.host.Reset)
	act("POST /prove", s.host.Prove)
	mux.HandleFunc("POST /converge", s.converge)
	mux.HandleFunc("POST /down", s.down)
	mux.HandleFunc("POST /clone", s.clone)
	mux.HandleFunc("POST /database", s.database)
	mux.HandleFunc("GET /visit", s.visit)
	mux.HandleFunc("GET /log", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, s.host.Log(s.app)) // fails only if the client has gone
	})
	mux.Handle("POST /masked", answer(func(context.Context, bool) map[string]string { return mask.Values() }))
	mux.Handle("POST /failed", answer(s.host.SuiteFailed))
	mux.Handle("POST /exec/setup", answer(func(ctx context.Context, _ bool) Sandbox {
		box, _ := s.host.Sandbox(ctx, s.app) // the client's visit shows that the stack has stopped
		return box
	}))
	mux.Handle("POST /exec/advice", answer(func(ctx context.Context, list []guard.Violation) []guard.Violation {
		return s.host.Advise(ctx, s.app, list)
	}))
	return mux
}

// reply answers with one line of JSON.
func (s *server) reply(w http.ResponseWriter, stack Handle, err error, statusOnError int) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(statusOnError)
	}
	_ = json.NewEncoder(w).Encode(newReply(stack, s.app, err)) // fails only if the client has gone
}

// answer serves a request that only this package makes. Its question and its answer are gob, which unlike JSON keeps
// every byte of a path or a variable.
func answer[Question, Answer any](work func(context.Context, Question) Answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var question Question
		if err := gob.NewDecoder(r.Body).Decode(&question); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = gob.NewEncoder(w).Encode(work(r.Context(), question)) // the client reports an answer that it cannot read
	}
}

// converge answers with reports. A client that disconnects cancels the work only until the stack begins to change.
func (s *server) converge(w http.ResponseWriter, r *http.Request) {
	var c Convergence
	if err := gob.NewDecoder(r.Body).Decode(&c); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body) // net/http notices a closed connection only after the body
	var mu sync.Mutex
	sender, isOver := http.NewResponseController(w), false
	write := func(line report) {
		mu.Lock()
		defer mu.Unlock()
		if !isOver { // these fail only if the client has gone or does not read
			_ = sender.SetWriteDeadline(time.Now().Add(writeLimit))
			_ = json.NewEncoder(w).Encode(line)
			_ = sender.Flush()
		}
		isOver = isOver || line.Event == nil
	}
	err := s.host.Converge(r.Context(), c, func(e event.Event) {
		sent := sentEvent{Kind: e.Kind, App: e.App, Step: e.Step, Text: e.Text, Took: e.Took}
		if e.Err != nil {
			sent.Failure = mask.Text(e.Err.Error())
		}
		write(report{Event: &sent})
	})
	write(report{reply: newReply(s.host, s.app, err)})
}

// down takes the connection from the HTTP server first, because stopping the stack closes that server.
func (s *server) down(w http.ResponseWriter, r *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // the server is closing already
	}
	defer conn.Close()
	status := http.StatusOK
	if err = s.host.Down(context.WithoutCancel(r.Context())); err != nil {
		status = http.StatusInternalServerError
	}
	// These fail only if the client has gone or does not read.
	_ = conn.SetWriteDeadline(time.Now().Add(writeLimit))
	const head = "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
	fmt.Fprintf(conn, head, status, http.StatusText(status))
	_ = json.NewEncoder(conn).Encode(newReply(s.host, s.app, err))
}

// clone describes a clone's app of the same name on one line, and keeps the clone until the client closes the request.
func (s *server) clone(w http.ResponseWriter, r *http.Request) {
	err := s.host.Clone(r.Context(), func(clone Handle) {
		s.reply(w, clone, nil, http.StatusOK)
		_ = http.NewResponseController(w).Flush() // fails only if the client has gone
	})
	if err != nil {
		s.reply(w, s.host, err, http.StatusInternalServerError)
	}
}

// database answers with the DSN of a copy, on one line. The copy lasts until the next reset. With ?hold it lasts until
// the client closes the request instead, which also happens if the client is killed.
func (s *server) database(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // net/http notices a closed connection only after the body
	query := r.URL.Query()
	hold := query.Has("hold")
	dsn, drop, err := s.host.Database(r.Context(), cmp.Or(query.Get("app"), s.app), !hold)
	if err != nil {
		s.reply(w, s.host, err, http.StatusInternalServerError)
		return
	}
	defer drop()
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]string{"dsn": dsn}) // this and the flush fail only if the client has gone
	if hold {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

// visit keeps a request open until its client closes it. It writes one byte when the stack begins to stop.
func (s *server) visit(w http.ResponseWriter, r *http.Request) {
	visit, leave, err := s.host.Visit(r.Context())
	if err != nil {
		return
	}
	defer leave()
	sender := http.NewResponseController(w)
	_ = sender.Flush() // these fail only if the client has gone
	<-visit.Done()
	_, _ = w.Write([]byte("\n"))
	_ = sender.Flush()
	<-r.Context().Done()
}
