package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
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
	handle, name, err := control.Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	return newApp(handle, name), nil
}

// ErrNoLiveStack is in the error of [Find] if no stack fits.
var ErrNoLiveStack = control.ErrNoLiveStack

// FindOptions says which app [Find] looks for.
type FindOptions struct {
	// App is the name of any app of the stack. Default: the app that the stack was started for.
	App string
	// Detached takes only a detached stack that was started for App.
	Detached bool
	// Repo and Base are those of the stack's [Spec].
	Repo, Base string
}

// Find returns an app of the one live stack that fits. A live stack is one that [Up] holds; that of a [Run] is never
// found. With none or several, it returns a [ConfigError]. The app is attached, as one from [Attach] is.
func Find(ctx context.Context, o FindOptions) (*App, error) {
	repo, err := fspath.WorkDir(o.Repo)
	if err != nil {
		return nil, &ConfigError{Err: fmt.Errorf("the repo's folder: %w", err)}
	}
	socket, err := control.Find(ctx, root.Base(o.Base), repo, o.App, o.Detached)
	if err != nil {
		return nil, baseError(err)
	}
	return attach(ctx, socket)
}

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
	p, err := compile(spec)
	if err != nil {
		return err
	}
	unlock := func() {}
	if o.Detached {
		release, err := stack.LockStart(ctx, p)
		if err != nil {
			return err
		}
		unlock = sync.OnceFunc(release)
		defer unlock()
		if err := useDetached(ctx, spec, o.Ready); !errors.Is(err, ErrNoLiveStack) {
			return err
		}
	}
	s, err := stack.New(ctx, p, stack.Options{Held: true, Detached: o.Detached})
	if err != nil {
		return err
	}
	defer s.AwaitAnswers()
	if err := s.Start(ctx); err != nil {
		return err
	}
	if err := s.Publish(); err != nil && o.Detached {
		return errors.Join(&AppError{App: spec.Name, Step: "root", Err: err}, s.Stop(false, true))
	} else if err != nil {
		s.Progress().Notice(err.Error()) // the caller can still stop it
	}
	unlock()
	if o.Ready != nil {
		main := newApp(s, p.Name)
		main.owned = s
		o.Ready(main)
	}
	s.Hold(ctx, o.Idle)
	return s.Stop(true, false)
}

// useDetached passes the app's detached stack to ready, if there is one and it is healthy.
func useDetached(ctx context.Context, spec Spec, ready func(*App)) error {
	found, err := Find(ctx, FindOptions{App: spec.Name, Detached: true, Repo: spec.Repo, Base: spec.Base})
	if err == nil {
		err = found.Err()
	}
	if err == nil && ready != nil {
		ready(found)
	}
	return err
}
