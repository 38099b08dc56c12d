package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// ErrNoLiveStack is in the error of [Find] if no stack fits.
var ErrNoLiveStack = errors.New("no live stack")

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
	roots, err := root.Base(o.Base).ListStacks(repo)
	if err != nil {
		return nil, baseError(err)
	}
	var mains, fitting []root.Info
	var control string
	for _, main := range roots {
		if main.Stack.Main != main.Name || hasEnded(ctx, main.Stack.Control) {
			continue
		}
		mains = append(mains, main)
		if o.Detached && (!main.Stack.Detached || main.App != o.App) {
			continue
		}
		for _, r := range roots {
			if r.Stack.Main == main.Name && r.App == cmp.Or(o.App, main.App) {
				fitting, control = append(fitting, main), r.Stack.Control
			}
		}
	}
	switch len(fitting) {
	case 0:
		return nil, &ConfigError{App: o.App, Err: noLiveStack(repo, mains)}
	case 1:
		return attach(ctx, control)
	}
	return nil, &ConfigError{App: o.App, Err: fmt.Errorf("%d live stacks in %s fit, so nothing was done. "+
		"Name an app that only one of them has, or choose one with its variable:%s",
		len(fitting), repo, listStacks(fitting))}
}

// hasEnded reports whether nobody holds a control socket. Its root can look live all the same, while it is removed.
func hasEnded(ctx context.Context, socket string) bool {
	conn, err := dialControl(ctx, socket)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist)
}

func noLiveStack(repo string, others []root.Info) error {
	if len(others) == 0 {
		return fmt.Errorf("%w in %s; start one with `scratch up APP -d`", ErrNoLiveStack, repo)
	}
	return fmt.Errorf("%w in %s has this app. These are up:%s", ErrNoLiveStack, repo, listStacks(others))
}

func listStacks(mains []root.Info) string {
	var b strings.Builder
	for _, r := range mains {
		fmt.Fprintf(&b, "\n%s, since %s: SCRATCH_CONTROL=%s", r.App, r.Created.Format(time.TimeOnly), r.Stack.Control)
	}
	return b.String()
}
