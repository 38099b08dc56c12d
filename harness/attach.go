package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

// ErrNotAttached is what [Attach] returns outside a suite.
var ErrNotAttached = errors.New("SCRATCH_CONTROL is not set; start this suite with `scratch run APP`")

// Attach is for a suite: it returns the app that the suite's run booted. That run stops it.
func Attach() (*App, error) {
	socket := os.Getenv("SCRATCH_CONTROL")
	if socket == "" {
		return nil, ErrNotAttached
	}
	return attach(context.Background(), socket)
}

func attach(ctx context.Context, socket string) (*App, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r, err := call(ctx, socket, "GET", "/app")
	if err != nil {
		return nil, err
	}
	died := sync.OnceValue(func() <-chan struct{} {
		died := make(chan struct{})
		go func() {
			defer close(died)
			// An error means that the run has ended, and then so has its app.
			_, _ = call(context.Background(), socket, "GET", "/died")
		}()
		return died
	})
	stack := slices.Concat(r.Needs, []appInfo{r.appInfo}, r.Others)
	app := &App{info: r.appInfo, remote: &remote{socket: socket, died: died, stack: stack}}
	for _, info := range r.Needs {
		need := &App{info: info, remote: &remote{socket: info.Control, died: died, stack: stack}}
		app.remote.needs = append(app.remote.needs, need)
	}
	app.remote.known = app.remote.needs
	for _, need := range app.remote.needs {
		need.remote.known = app.remote.known
		for _, name := range need.info.NeedNames {
			if other := app.Need(name); other != nil {
				need.remote.needs = append(need.remote.needs, other)
			}
		}
	}
	return app, nil
}

// A remote is an app that another process runs.
type remote struct {
	socket string
	needs  []*App
	// known is all that the attached app needs. Need searches it, as a run of an older version sends no NeedNames.
	known []*App
	// stack describes every app of the stack, as it was at the time of attaching.
	stack []appInfo
	died  func() <-chan struct{}
}

// ask makes a request, and returns the failures in its reply.
func (a *App) ask(ctx context.Context, method, path string) error {
	r, err := call(ctx, a.remote.socket, method, path)
	if err != nil {
		return err
	}
	a.setBaseURL(r.BaseURL)
	return r.err()
}

func call(ctx context.Context, socket, method, path string) (r reply, err error) {
	response, err := send(ctx, socket, method, path, nil)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&r)
	}
	return r, controlError(ctx, err)
}

// send makes one request on a control socket.
func send(ctx context.Context, socket, method, path string, body io.Reader) (*http.Response, error) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dialControl(ctx, socket)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://scratch"+path, body)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: dial}).RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusNotFound {
		response.Body.Close()
		return nil, errOlderRun
	}
	return response, err
}

var errOlderRun = errors.New("an older version of scratchkit runs this app, and cannot do that; start it again")

// controlError explains the failure of a request, if it failed.
func controlError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !errors.Is(err, errOlderRun):
		err = fmt.Errorf("the run behind SCRATCH_CONTROL does not answer, and may have ended: %w", err)
	}
	return &AppError{Step: "control", Err: err}
}
