package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// A client is the Handle of a stack that another process runs.
type client struct {
	socket string
	died   func() <-chan struct{}

	mu sync.Mutex
	// apps are those of the latest reply.
	apps []plan.Info
}

// Dial returns the stack behind a control socket, and the name of the app that has this socket.
func Dial(ctx context.Context, socket string) (_ Handle, app string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	c := &client{socket: socket}
	r, err := c.call(ctx, socket, "GET", "/app")
	if err != nil {
		return nil, "", err
	} else if r.Control == "" {
		return nil, "", &event.ConfigError{App: r.Name, Err: ErrRemoved}
	}
	c.died = sync.OnceValue(func() <-chan struct{} {
		crashed, _ := c.Watch(context.Background()) // its goroutine ends with the stack
		return crashed.Done()
	})
	learnSecrets(ctx, socket)
	return c, r.Name, nil
}

// learnSecrets masks the secrets of the other process, which may have another environment. This one reads its logs.
func learnSecrets(ctx context.Context, socket string) {
	secrets, _ := query[map[string]string](ctx, socket, "/masked", true) // a stack that has ended has no logs left
	for value, name := range secrets {
		mask.Add(name, value)
	}
}

func (c *client) Apps() []plan.Info {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.apps)
}

func (c *client) socketOf(app string) string { return Describe(c, app).Control }

func (c *client) Env(ctx context.Context, app string) (environ.Vars, error) {
	r, err := c.call(ctx, c.socketOf(app), "GET", "/app")
	return r.Env, err
}

func (c *client) Restart(ctx context.Context, app string, rebuild bool) error {
	if rebuild {
		return c.ask(ctx, c.socketOf(app), "POST", "/rebuild")
	}
	return c.ask(ctx, c.socketOf(app), "POST", "/restart")
}

func (c *client) Halt(ctx context.Context, app string) error {
	return c.ask(ctx, c.socketOf(app), "POST", "/stop")
}

func (c *client) Resume(ctx context.Context, app string) error {
	return c.ask(ctx, c.socketOf(app), "POST", "/start")
}

func (c *client) Converge(ctx context.Context, question Convergence, progress func(event.Event)) error {
	// Only the main app, which needs all others, is sure to keep its socket.
	main := slices.MaxFunc(c.Apps(), func(a, b plan.Info) int { return len(a.NeedNames) - len(b.NeedNames) })
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(question); err != nil {
		return err
	}
	response, err := send(ctx, main.Control, "POST", "/converge", &body)
	if err != nil {
		return explain(ctx, err)
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); ; {
		var line report
		if err := lines.Decode(&line); err != nil {
			return explain(ctx, err)
		}
		sent := line.Event
		if sent == nil {
			c.remember(line.reply)
			learnSecrets(ctx, main.Control)
			return line.err()
		}
		e := event.Event{Kind: sent.Kind, App: sent.App, Step: sent.Step, Text: sent.Text, Took: sent.Took}
		if sent.Failure != "" {
			e.Err = errors.New(sent.Failure)
		}
		if progress != nil {
			progress(e)
		}
	}
}

func (c *client) Reset(ctx context.Context) error { return c.ask(ctx, c.socket, "POST", "/reset") }
func (c *client) Prove(ctx context.Context) error { return c.ask(ctx, c.socket, "POST", "/prove") }
func (c *client) Down(ctx context.Context) error  { return c.ask(ctx, c.socket, "POST", "/down") }
func (c *client) Err() error                      { return c.ask(context.Background(), c.socket, "GET", "/app") }
func (c *client) Died() <-chan struct{}           { return c.died() }

func (c *client) Watch(outer context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(outer)
	go func() {
		_, _ = c.call(ctx, c.socket, "GET", "/died") // an error means that the stack has ended, and its apps with it
		cancel(ErrAlarm)
	}()
	return ctx, func() { cancel(nil) }
}

func (c *client) Visit(outer context.Context) (_ context.Context, leave func(), err error) {
	// The request outlives the caller's context, because the caller then still has a command to end.
	request, hangUp := context.WithCancel(context.WithoutCancel(outer))
	forget := context.AfterFunc(outer, hangUp)
	response, err := send(request, c.socket, "GET", "/visit", nil) //nolint:bodyclose // closed below
	forget()
	if err != nil {
		hangUp()
		return nil, nil, explain(outer, err)
	}
	ctx, cancel := context.WithCancelCause(outer)
	go func() {
		if _, err := response.Body.Read(make([]byte, 1)); errors.Is(err, ErrNoAnswer) {
			cancel(err)
		}
		cancel(&event.AppError{Step: "control", Err: ErrStopped})
	}()
	return ctx, func() {
		cancel(nil)
		hangUp()
		response.Body.Close()
	}, nil
}

func (c *client) Database(ctx context.Context, app string, keep bool) (dsn string, drop func(), err error) {
	path := "/database?app=" + url.QueryEscape(app)
	if !keep {
		path += "&hold"
	}
	// The copy lasts as long as the request, which therefore outlives the caller's context.
	request, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, hangUp)
	var r reply
	response, err := send(request, c.socket, "POST", path, nil) //nolint:bodyclose // hangUp closes the connection
	if err == nil {
		err = json.NewDecoder(response.Body).Decode(&r)
	}
	if !forget() {
		err = ctx.Err()
	}
	if err = cmp.Or(explain(ctx, err), r.err()); err != nil || keep {
		hangUp()
	}
	if err != nil {
		return "", nil, err
	}
	return r.DSN, hangUp, nil
}

func (c *client) Sandbox(ctx context.Context, app string) (Sandbox, error) {
	box, err := query[Sandbox](ctx, c.socketOf(app), "/exec/setup", true)
	if err == nil && box.Dir == "" {
		err = &event.AppError{App: app, Step: "control", Err: ErrStopped}
	}
	return box, err
}

// Advise returns the violations without advice if the stack does not answer.
func (c *client) Advise(ctx context.Context, app string, violations []guard.Violation) []guard.Violation {
	if len(violations) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if advised, err := query[[]guard.Violation](ctx, c.socketOf(app), "/exec/advice", violations); err == nil {
		return advised
	}
	return violations
}

func (c *client) SuiteFailed(ctx context.Context, suite string) string {
	tail, _ := query[string](ctx, c.socket, "/failed", suite) // a stack that has ended has no logs left
	return tail
}

// ask makes a request, and returns the failures in its reply.
func (c *client) ask(ctx context.Context, socket, method, path string) error {
	r, err := c.call(ctx, socket, method, path)
	return cmp.Or(err, r.err())
}

func (c *client) call(ctx context.Context, socket, method, path string) (r reply, err error) {
	response, err := send(ctx, socket, method, path, nil)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&r)
	}
	if err != nil {
		return r, explain(ctx, err)
	}
	c.remember(r)
	return r, nil
}

func (c *client) remember(r reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apps = slices.Concat(r.Needs, []plan.Info{r.Info}, r.Others)
}

// query is the client's side of [answer].
func query[Answer any](ctx context.Context, socket, path string, question any) (result Answer, err error) {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(question); err != nil {
		return result, err
	}
	response, err := send(ctx, socket, "POST", path, &body)
	if err == nil {
		defer response.Body.Close()
		err = gob.NewDecoder(response.Body).Decode(&result)
	}
	return result, explain(ctx, err)
}

func send(ctx context.Context, socket, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://scratch"+path, body)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dialWatched(ctx, socket) },
	}
	return transport.RoundTrip(request)
}

func dial(ctx context.Context, socket string) (net.Conn, error) {
	return fspath.WithSocketPath(socket, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// explain says why a request failed, if it did.
func explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	if silence, ok := errors.AsType[*event.AppError](err); ok {
		return silence
	}
	err = fmt.Errorf("the run behind SCRATCH_CONTROL does not answer, and may have ended: %w", err)
	return &event.AppError{Step: "control", Err: err}
}
