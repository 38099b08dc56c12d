package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/ports"
)

// An instance is one app that this process runs.
type instance struct {
	group *group
	spec  Spec
	needs []*instance
	app   *App
	// up is closed once the app is ready and proven.
	up chan struct{}
	// turn is held during a restart, a proof or the stop.
	turn chan struct{}

	// Settled before anything starts.
	repo     string
	account  *account
	registry *ports.Registry
	homes    []home
	level    func() (guard.Status, error)

	// Set during the start.
	root          *root.Root
	log, probeLog logfile.File
	vars          environ.Vars
	inputs        policy.Inputs
	// guarded is every command that runs as the app does, but for its words and output.
	guarded command.Cmd
	// runner starts those.
	runner command.Runner
	// spawned, if set, is called when the first boot has nothing to do but wait.
	spawned func(*instance)
	// before and after release what was acquired, on either side of the root's removal.
	before, after []func()

	state
}

func newInstance(g *group, spec Spec) *instance {
	a := &instance{group: g, spec: spec, up: make(chan struct{}), turn: make(chan struct{}, 1)}
	a.app = &App{local: a, info: appInfo{Name: spec.Name, Ports: map[string]int{}, Homes: map[string]string{}}}
	a.level = sync.OnceValues(func() (guard.Status, error) {
		status, err := command.Choose(context.Background(), spec.Guard)
		return status, keyerr.At(err, "guard")
	})
	return a
}

// settle checks the spec against this machine.
func (a *instance) settle() error {
	var repoErr, accountErr, registryErr error
	if a.repo, repoErr = fspath.WorkDir(a.spec.Repo); repoErr != nil {
		return configErrors(a.spec.Name, fmt.Errorf("the repo's folder: %w", repoErr))
	}
	a.account, accountErr = findAccount(a.spec.User)
	a.registry, registryErr = ports.Find(a.repo)
	return errors.Join(configErrors(a.spec.Name, accountErr), configErrors("", registryErr), a.settleHomes())
}

// inRootDir reports whether the app runs in its root, where a build or a suite has no business.
func (s Spec) inRootDir() bool {
	return strings.HasPrefix(s.Dir, "$SCRATCH_ROOT") || strings.HasPrefix(s.Dir, "${SCRATCH_ROOT}")
}

// outerDir is where the build and the suite run.
func (a *instance) outerDir() (string, error) {
	if a.spec.inRootDir() {
		return a.repo, nil
	}
	dir := fspath.Resolve(fspath.Abs(a.repo, fspath.Tilde(cmp.Or(a.spec.Dir, "."), fspath.Home())))
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	return dir, keyerr.At(err, "dir")
}

// standBy has the supervisor of a coming command started now, if the Runner can.
func (a *instance) standBy(like command.Cmd) command.Runner {
	early, ok := a.spec.Runner.(interface {
		Standby(command.Cmd) (command.Runner, func())
	})
	if !ok {
		return a.spec.Runner
	}
	runner, dismiss := early.Standby(like)
	a.before = append(a.before, dismiss)
	return runner
}

// exclusively does work while no restart, proof or stop is under way.
func (a *instance) exclusively(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.group.life, func() { cancel(errStopped) })()
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
	}
	if err := cmp.Or(context.Cause(a.group.life), context.Cause(ctx)); err != nil {
		return fmt.Errorf("%s: %w", a.spec.Name, err)
	}
	return work(ctx)
}

// stop ends the app's processes for good.
func (a *instance) stop() {
	a.turn <- struct{}{}
	defer func() { <-a.turn }()
	if a.current() != nil {
		_ = a.step(context.Background(), "stop", func(*step) error { a.halt(); return nil })
	}
}

// release gives up the root, and only then the ports and caches.
func (a *instance) release(keep bool) (err error) {
	_, _ = a.level() // its process must be gone too
	for _, undo := range slices.Backward(a.before) {
		undo()
	}
	if a.root != nil {
		if err = a.root.Close(keep); err != nil {
			err = &AppError{App: a.spec.Name, Step: "stop", Err: err}
		} else if keep && fspath.Exists(a.root.Path) {
			a.emit(Event{Kind: Notice, Text: "kept " + a.root.Path})
		}
	}
	for _, undo := range slices.Backward(a.after) {
		undo()
	}
	return err
}
