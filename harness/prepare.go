package harness

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
	"github.com/scratchkit/scratchkit/ports"
)

// mainPort is the key of an app's first port.
const mainPort = "default"

func (a *instance) makeRoot(ctx context.Context) error {
	return a.step(ctx, "root", func(s *step) (err error) {
		if a.root, err = root.New(ctx, root.Options{App: a.spec.Name, Checkout: a.repo, Keep: a.group.keep, Runner: a.spec.Runner}); err != nil {
			return err
		}
		s.result, a.app.info.Root = a.root.Path, a.root.Path
		if err := a.account.canReach(filepath.Dir(a.root.Path)); err != nil {
			return err
		}
		if err := a.leasePorts(ctx); err != nil {
			return err
		}
		return a.openLogs()
	})
}

// private is a path in the harness's own folder of the root.
func (a *instance) private(name string) string { return filepath.Join(a.root.Path, root.Private, name) }

// portName is what dev-ports.yaml calls one of the app's ports.
func (s Spec) portName(key string) string {
	if key == mainPort {
		return cmp.Or(s.Port, s.Name)
	}
	return cmp.Or(s.Port, s.Name) + "-" + key
}

func (a *instance) leasePorts(ctx context.Context) error {
	holder := a.spec.Name + " in " + a.repo
	for _, key := range append([]string{mainPort}, a.spec.Ports...) {
		lease, err := a.registry.Lease(ctx, ports.Request{Name: a.spec.portName(key), Holder: holder})
		if err != nil {
			return err
		}
		a.after = append(a.after, func() { _ = lease.Release() }) // it ends with this process anyway
		if a.app.info.Ports[key] = lease.Port; lease.Notice != "" {
			a.emit(Event{Kind: Notice, Text: lease.Notice})
		}
	}
	return a.root.SetPorts(a.app.info.Ports)
}

func (a *instance) openLogs() (err error) {
	a.before = append(a.before, func() { a.log.Close(); a.probeLog.Close() })
	a.app.info.Log = a.private("log")
	if a.log, err = logfile.Create(a.app.info.Log); err != nil {
		return err
	}
	if a.spec.Log != nil {
		a.before = append(a.before, a.log.Stream(func(text []byte) error {
			a.group.logging.Lock()
			defer a.group.logging.Unlock()
			_, err := a.spec.Log.Write(text)
			return err
		}))
	}
	if len(a.spec.Ready.Commands()) > 0 {
		a.probeLog, err = logfile.Create(a.private("probe.log"))
	}
	return err
}

func (a *instance) openCache(ctx context.Context, kind root.CacheKind, name string) (*root.Cache, error) {
	cache, err := root.Base("").OpenCache(ctx, a.repo, kind, name)
	if err == nil {
		a.after = append(a.after, cache.Close)
	}
	return cache, err
}

// build takes its turn in the kept build folder, and copies the result into the
// root, where the next build cannot disturb it.
func (a *instance) build(ctx context.Context) error {
	if len(a.spec.Build) == 0 {
		return nil
	}
	if _, err := a.level(); err != nil {
		return configErrors(a.spec.Name, err) // not worth a build
	}
	return a.step(ctx, "build", func(s *step) error {
		cache, err := a.openCache(ctx, root.Build, a.spec.Name)
		if err != nil {
			return err
		}
		cmd, err := a.unguarded("build", a.spec.Build, environ.Vars{"SCRATCH_BUILD": cache.Path, "SCRATCH_REPO": a.repo})
		if err != nil {
			return err
		}
		s.waitFor("another run's build of " + a.spec.Name)
		done, err := cache.Turn(ctx)
		if err != nil {
			return err
		}
		defer done()

		s.waitFor(strings.Join(cmd.Args, " "))
		cmd.Stdout, cmd.Stderr = a.log.File, a.log.File
		result, err := command.Run(ctx, a.spec.Runner, cmd)
		if err = cmp.Or(err, result.Err()); err != nil {
			s.tail = a.tail(0)
			return fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
		}
		s.waitFor("the copy of " + cache.Path)
		return tree.Copy(ctx, cache.Path, a.private("build"), nil)
	})
}

// unguarded makes a command in the caller's own environment, with more added.
func (a *instance) unguarded(key string, words []string, more environ.Vars) (command.Cmd, error) {
	dir, err := a.outerDir()
	if err != nil {
		return command.Cmd{}, err
	}
	args, vars, err := asCaller(words, dir, more)
	return command.Cmd{Args: args, Dir: dir, Env: vars.List(), Tag: uint64(a.root.Tag), Hold: a.root.Hold}, keyerr.At(err, key)
}
