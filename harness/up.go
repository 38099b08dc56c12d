package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// UpOptions says how [Up] holds a stack.
type UpOptions struct {
	// Ready is called once the stack is ready and [Find] finds it.
	Ready func(*App)
	// Idle stops the stack when its control sockets have not been used for that long. Default: never.
	Idle time.Duration
	// Detached says that nobody watches this process. [List] shows that. The stack then stays after a crash, so that
	// its logs can be read, and a restart that succeeds clears the crash.
	//
	// An app has one detached stack. If that is up or booting, Up waits for it, passes it to Ready and returns.
	Detached bool
}

// Up boots an app and holds it as a live stack, which other processes can [Find]. It stops the stack and returns when
// the context ends, when [App.Down] is called, after the idle time, or when an app crashes. Once the stack is ready,
// its error is that of [App.Stop].
func Up(ctx context.Context, spec Spec, o UpOptions) error {
	if err := spec.Check(); err != nil {
		return err
	}
	unlock := func() {}
	if o.Detached {
		release, err := lockStart(ctx, spec)
		if err != nil {
			return err
		}
		unlock = sync.OnceFunc(release)
		defer unlock()
		if err := useDetached(ctx, spec, o.Ready); !errors.Is(err, ErrNoLiveStack) {
			return err
		}
	}
	s, err := newStack(ctx, spec)
	if err != nil {
		return err
	}
	s.held = &holder{detached: o.Detached, downed: make(chan struct{})}
	if err := s.start(ctx); err != nil {
		return err
	}
	if err := s.publish(); err != nil && o.Detached {
		return errors.Join(&AppError{App: spec.Name, Step: "root", Err: err}, s.stop(stopOptions{failed: true}))
	} else if err != nil {
		s.main().progress.notice(err.Error()) // the caller can still stop it
	}
	unlock()
	if o.Ready != nil {
		o.Ready(s.main().app)
	}
	s.hold(ctx, o.Idle)
	return s.stop(stopOptions{prove: true})
}

// lockStart waits until no other process is booting a detached stack of the app.
func lockStart(ctx context.Context, spec Spec) (unlock func(), err error) {
	repo, err := fspath.WorkDir(spec.Repo)
	if err != nil {
		return nil, &ConfigError{Err: fmt.Errorf("the repo's folder: %w", err)}
	}
	progress := reporter{app: spec.Name, receive: spec.Progress, mu: new(sync.Mutex)}
	waiting := sync.OnceFunc(func() { progress.notice("waiting for another process, which is booting this stack") })
	if unlock, err = root.Base(spec.Base).LockStart(ctx, repo, spec.Name, waiting); err != nil {
		return nil, progress.classify(ctx, "root", err, "")
	}
	return unlock, nil
}

// useDetached passes the app's detached stack to ready, if there is one and it is healthy.
func useDetached(ctx context.Context, spec Spec, ready func(*App)) error {
	app, err := Find(ctx, FindOptions{App: spec.Name, Detached: true, Repo: spec.Repo, Base: spec.Base})
	if err == nil {
		err = app.Err()
	}
	if err == nil && ready != nil {
		ready(app)
	}
	return err
}

// A holder describes a stack that stays until it is told to stop: a live stack, or a clone.
type holder struct {
	detached bool
	// downed is closed once a request has stopped the stack and has been answered.
	downed     chan struct{}
	downedOnce sync.Once
}

// publish marks the roots, so that Find finds them.
func (s *stack) publish() error {
	main := s.main()
	if s.held.detached {
		if err := root.CheckPrivate(main.app.Root()); err != nil {
			return err
		}
		// mage and go run remove their binary when the command that started this process ends.
		if err := reexec.PreserveSelf(main.box.Private("keeper")); err != nil {
			return err
		}
	}
	// The main root comes last, and Find passes over a stack without it.
	for _, a := range s.apps {
		stack := root.Stack{Main: filepath.Base(main.app.Root()), Control: a.app.Control(), Detached: s.held.detached}
		if err := a.box.Root.SetStack(stack); err != nil {
			return err
		}
	}
	return nil
}

// hold waits until the stack should stop.
func (s *stack) hold(ctx context.Context, idle time.Duration) {
	var crashed <-chan struct{}
	if !s.held.detached {
		crashed = s.main().app.Died()
	}
	for left := idle; ; {
		var expired <-chan time.Time
		if idle > 0 {
			expired = time.After(left)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.held.downed:
			return
		case <-crashed:
			return
		case <-expired:
		}
		if left = idle - s.visitors.idleFor(); left <= 0 {
			s.main().progress.notice(fmt.Sprintf("not used for %v", idle))
			return
		}
	}
}

// Down stops the live stack that the app is part of, as [App.Stop] does, and returns once its roots are gone.
// It refuses a stack that [Up] does not hold.
func (a *App) Down(ctx context.Context) error {
	r, err := call(ctx, a.Control(), "POST", "/down")
	if err != nil {
		return err
	}
	return r.err()
}

// serveDown stops the stack, and answers with the result.
func (a *instance) serveDown(w http.ResponseWriter, _ *http.Request) {
	s := a.stack
	if s.held == nil {
		err := errors.New("the stack is not a live one: it ends with the run or the program that started it")
		writeReply(w, a.app, &ConfigError{App: a.spec.Name, Err: err}, http.StatusConflict)
		return
	}
	defer s.held.downedOnce.Do(func() { close(s.held.downed) })
	// Stopping closes the server and every connection that it still has.
	conn, _, hijackErr := http.NewResponseController(w).Hijack()
	err := s.stop(stopOptions{prove: true})
	if hijackErr != nil {
		return
	}
	defer conn.Close()
	status := http.StatusOK
	if err != nil {
		status = http.StatusInternalServerError
	}
	// These fail only if the client has gone or does not read.
	_ = conn.SetWriteDeadline(time.Now().Add(leaveLimit))
	const head = "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
	fmt.Fprintf(conn, head, status, http.StatusText(status))
	_ = json.NewEncoder(conn).Encode(newReply(a.app, err))
}
