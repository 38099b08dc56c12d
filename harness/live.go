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
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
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
	// Detached takes only a detached stack, and prefers the one that was started for App.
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

// ErrNoAnswer is in the error of a call on an attached app, if the process that holds its stack is suspended or hangs.
// A call waits for as long as that process gives signs of life, so a slow build or boot is never cut short.
var ErrNoAnswer = control.ErrNoAnswer

// DownOptions says which stack [Down] ends.
type DownOptions struct {
	// Name is that of an app, as in [FindOptions]. It may also be the path of a root from [List], or the last element
	// of that path. The stack may then belong to any checkout.
	Name string
	// Control, if set, is the control socket of an app. Name then refers to the stack of that app.
	Control string
	// Repo and Base are those of the stack's [Spec].
	Repo, Base string
}

// Down ends a live stack as [App.Down] does, and returns the name of the app that was meant. It also ends a stack that
// [Find] cannot return: one that is still booting, or whose process does not answer. It resumes that process if it is
// suspended, and kills it if it stays silent.
func Down(ctx context.Context, o DownOptions) (app string, _ error) {
	repo, err := fspath.WorkDir(o.Repo)
	if err != nil {
		repo = o.Repo // it has no stack then, but Name may be a root's
	}
	app, err = control.Down(ctx, root.Base(o.Base), repo, o.Name, o.Control)
	return app, baseError(err)
}

// UpOptions says how [Up] holds a stack.
type UpOptions struct {
	// Ready is called once the stack is ready and [Find] finds it.
	Ready func(*App)
	// Idle stops the stack when nobody has used it for that long. A request on a control socket is use, and on Linux
	// so is an open connection from outside the stack to one of its ports. Default: never.
	Idle time.Duration
	// Detached says that nobody watches this process. [List] shows that. The stack then stays after a crash, so that
	// its logs can be read, and a restart that succeeds clears the crash.
	//
	// An app has one detached stack. If that is up or booting, Up waits for it, makes it converge, passes it to
	// Ready and returns. It does the same if the app is part of another app's detached stack.
	Detached bool
	// Reload returns the spec as it is now, each time the stack converges. Default: the spec stays as it is.
	// callerEnv is the environment of the process that asks, if that is known.
	Reload func(callerEnv []string) (Spec, error)
}

// Up boots an app and holds it as a live stack, which other processes can [Find]. It stops the stack and returns when
// the context ends, when [App.Down] is called, after the idle time, when its checkout or its control socket is removed,
// or when an app crashes. Once the stack is ready, its error is that of [App.Stop].
func Up(ctx context.Context, spec Spec, o UpOptions) error {
	p, err := compile(spec)
	if err != nil {
		return err
	}
	checkout, err := stack.FindCheckout(p)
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
	s, err := stack.New(ctx, p, stack.Options{Held: true, Detached: o.Detached, Reload: compiling(o.Reload)})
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
	s.Hold(ctx, o.Idle, checkout)
	defer s.SweepIfRemoved(ctx, checkout)
	return s.Stop(true, false)
}

func compiling(reload func([]string) (Spec, error)) func([]string) (*plan.App, error) {
	if reload == nil {
		return nil
	}
	return func(callerEnv []string) (*plan.App, error) {
		spec, err := reload(callerEnv)
		if err != nil {
			return nil, err
		}
		return compile(spec)
	}
}

// useDetached passes the app's detached stack to ready, if there is one and it is healthy.
func useDetached(ctx context.Context, spec Spec, ready func(*App)) error {
	found, err := Find(ctx, FindOptions{App: spec.Name, Detached: true, Repo: spec.Repo, Base: spec.Base})
	if err == nil {
		err = found.Converge(ctx, ConvergeOptions{Start: true, Progress: spec.Progress})
	}
	if err == nil {
		err = found.Err()
	}
	if err == nil && ready != nil {
		ready(found)
	}
	return err
}
