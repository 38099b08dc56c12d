package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// This file finds live stacks through the markers of their roots. The marker of a main root names its control socket
// from the start of the boot. Each marker names the main root once the stack is ready.

// ErrNoLiveStack is in the error of [Find] if no stack fits.
var ErrNoLiveStack = errors.New("no live stack")

// Find returns the control socket of an app in the one live stack of a repo that fits. See harness.Find.
func Find(ctx context.Context, base root.Base, repo, app string, detached bool) (socket string, err error) {
	roots, err := base.ListStacks(repo)
	if err != nil {
		return "", err
	}
	mains := filter(roots, func(r root.Info) bool { return r.Stack.Main == r.Name && !hasEnded(ctx, r.Stack.Control) })
	wanted := func(main root.Info) bool { return !detached || main.Stack.Detached && main.App == app }
	_, found, err := choose(roots, mains, repo, app, wanted)
	if detached && errors.Is(err, ErrNoLiveStack) { // a second copy of an app that is up would have other data
		_, found, err = choose(roots, mains, repo, app, func(main root.Info) bool { return main.Stack.Detached })
	}
	if errors.Is(err, ErrNoLiveStack) {
		// Whoever waits for a stack that is booting must learn that the boot has come to a halt.
		for _, r := range filter(roots, wanted) {
			if r.Stack.Main == "" && isSilent(ctx, r.Stack.Control) {
				return "", noAnswer(r.Stack.Control)
			}
		}
	}
	return found.Stack.Control, err
}

func filter(roots []root.Info, keep func(root.Info) bool) []root.Info {
	return slices.DeleteFunc(slices.Clone(roots), func(r root.Info) bool { return !keep(r) })
}

// isPartOf reports whether a root belongs to the stack of a main root.
func isPartOf(r, main root.Info) bool { return r.Name == main.Name || r.PartOf == main.Name }

// choose returns the one of mains that is wanted and whose stack has an app, and the root of that app.
func choose(
	roots, mains []root.Info, repo, app string, wanted func(main root.Info) bool,
) (main, found root.Info, err error) {
	var fitting []root.Info
	for _, main := range filter(mains, wanted) {
		isApp := func(r root.Info) bool { return isPartOf(r, main) && r.App == cmp.Or(app, main.App) }
		if i := slices.IndexFunc(roots, isApp); i >= 0 {
			fitting, found = append(fitting, main), roots[i]
		}
	}
	switch {
	case len(fitting) == 1:
		return fitting[0], found, nil
	case len(fitting) > 1:
		err = fmt.Errorf("%d live stacks in %s fit, so nothing was done. "+
			"Name an app that only one of them has, or choose one with its variable:%s",
			len(fitting), repo, listStacks(fitting))
	case len(mains) == 0:
		err = fmt.Errorf("%w in %s; start one with `scratch up APP -d`", ErrNoLiveStack, repo)
	default:
		err = fmt.Errorf("%w in %s has this app. These are up:%s", ErrNoLiveStack, repo, listStacks(mains))
	}
	return root.Info{}, root.Info{}, &event.ConfigError{App: app, Err: err}
}

// hasEnded reports whether nobody holds a control socket. Its root can look live all the same, while it is removed.
func hasEnded(ctx context.Context, socket string) bool {
	conn, err := dial(ctx, socket)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist)
}

func listStacks(mains []root.Info) string {
	var b strings.Builder
	for _, r := range mains {
		fmt.Fprintf(&b, "\n%s, since %s: SCRATCH_CONTROL=%s", r.App, r.Created.Format(time.TimeOnly), r.Stack.Control)
	}
	return b.String()
}

// Down ends a live stack in whatever state it is, and returns the app that name stands for. See harness.Down.
func Down(ctx context.Context, base root.Base, repo, name, socket string) (app string, _ error) {
	main, named, err := findForDown(ctx, base, repo, name, socket)
	if err != nil {
		return "", err
	}
	resume(main)
	answer, err := new(client).call(ctx, main.Stack.Control, "POST", "/down")
	if err == nil {
		return named.App, answer.err()
	}
	// A stack that cannot be reached is stopping already, or will do so because it has lost its socket.
	if !errors.Is(err, ErrNoAnswer) && awaitGone(ctx, base, main, unreachableLimit) {
		return named.App, nil
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if holder := root.Holder(main.Path); holder == nil || holder.Kill() != nil {
		return "", noAnswer(main.Stack.Control)
	}
	// The supervisors now stop the apps, and the janitors remove the roots. The sweep does what they have not done.
	awaitGone(ctx, base, main, silenceLimit)
	_, err = base.Sweep(ctx, "")
	return named.App, err
}

// resume lets the processes of a stack run if they are suspended, so that it can stop its apps in order.
func resume(main root.Info) {
	holder := root.Holder(main.Path)
	signal, err := command.ParseSignal("CONT") // Windows has none
	if holder == nil || err != nil {
		return
	}
	for _, pid := range append(proc.Descendants(holder.Pid), holder.Pid) {
		if p, err := os.FindProcess(pid); err == nil {
			_, _ = p.Signal(signal), p.Release() // it may have ended
		}
	}
	silentSockets.Delete(main.Stack.Control)
}

// unreachableLimit is how long a stack without a control socket may take to stop its apps.
const unreachableLimit = time.Minute

// findForDown differs from Find in that it takes the name of a root, and also sees stacks that cannot answer.
func findForDown(ctx context.Context, base root.Base, repo, name, socket string) (main, named root.Info, _ error) {
	roots, err := base.List()
	if err != nil {
		return main, named, err
	}
	isNamed := func(r root.Info) bool { return r.Name == name || r.Path == filepath.Clean(name) }
	if i := slices.IndexFunc(roots, isNamed); i >= 0 {
		main, err = mainOf(roots, roots[i])
		return main, roots[i], err
	}
	all := func(root.Info) bool { return true }
	if i := slices.IndexFunc(roots, func(r root.Info) bool { return r.Path == rootOf(socket) }); i >= 0 {
		if main, err = mainOf(roots, roots[i]); err != nil {
			return main, named, err
		}
		return choose(roots, []root.Info{main}, main.Checkout, cmp.Or(name, roots[i].App), all)
	} else if socket != "" {
		return main, named, noAnswer(socket)
	}
	own, err := base.ListStacks(repo)
	if err != nil {
		return main, named, err
	}
	mains := filter(own, func(r root.Info) bool { return r.PartOf == "" })
	answering := filter(mains, func(r root.Info) bool { return !hasEnded(ctx, r.Stack.Control) })
	if main, named, err = choose(roots, answering, repo, name, all); !errors.Is(err, ErrNoLiveStack) {
		return main, named, err
	}
	// A root whose holder has died looks live too, while its janitor removes it.
	return choose(roots, filter(mains, func(r root.Info) bool { return root.Holder(r.Path) != nil }), repo, name, all)
}

// mainOf returns the main root of the live stack that a root belongs to.
func mainOf(roots []root.Info, r root.Info) (root.Info, error) {
	i := slices.IndexFunc(roots, func(main root.Info) bool { return main.Name == cmp.Or(r.PartOf, r.Name) })
	var err error
	switch {
	case !r.Live || i < 0:
		err = fmt.Errorf("%w has the root %s; `scratch sweep` removes a stale root, and with --all a kept one",
			ErrNoLiveStack, r.Name)
	case roots[i].Stack.Control == "":
		err = fmt.Errorf("the stack of %s is not a live one: it ends with the run or the program that started it, "+
			"which is process %d", r.Name, r.PID)
	default:
		return roots[i], nil
	}
	return root.Info{}, &event.ConfigError{Err: err}
}

// awaitGone reports whether the roots of a stack were removed or kept in time.
func awaitGone(outer context.Context, base root.Base, main root.Info, limit time.Duration) bool {
	ctx, cancel := event.WithTimeout(outer, limit, context.DeadlineExceeded)
	defer cancel()
	for {
		roots, err := base.List()
		if err == nil && !slices.ContainsFunc(roots, func(r root.Info) bool { return isPartOf(r, main) && !r.Kept }) {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
}
