package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/database"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// databases holds a source of copies for each app whose database has been asked for.
type databases struct {
	mu      sync.Mutex
	sources map[*app.App]*database.Source
	// running has the clones that hold copies as its keys.
	running sync.Map
}

// err joins the failures of the clones that still run. One that has stopped has given its failures to the main app.
func (d *databases) err() error {
	var errs []error
	for clone := range d.running.Range {
		errs = append(errs, clone.(*Stack).Err())
	}
	return errors.Join(errs...)
}

// explain adds the remedy to the error of a copy, if the clones are in memory and that has filled up.
func (d *databases) explain(err error) error {
	if err == nil {
		return nil
	}
	for clone := range d.running.Range {
		if full := clone.(*Stack).CheckRoom(); full != nil {
			return fmt.Errorf("%w; %w", err, full)
		}
	}
	return err
}

func (d *databases) reset() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, source := range d.sources {
		source.Reset()
	}
	clear(d.sources) // the stack may get other apps
}

// Database implements control.Handle.
func (s *Stack) Database(ctx context.Context, name string, keep bool) (dsn string, drop func(), err error) {
	if origin := s.options.origin; origin != nil {
		return origin.Database(ctx, name, keep)
	}
	a := s.app(name)
	if a == nil || !hasDatabase(a) {
		return "", nil, &event.ConfigError{App: name, Err: s.explainNoDatabase()}
	}
	dsn, drop, err = s.sourceOf(a).Copy(ctx, keep)
	return dsn, drop, a.Progress.Classify(ctx, "database", s.databases.explain(err))
}

func hasDatabase(a *app.App) bool { return a.Plan.DSN != "" }

func (s *Stack) explainNoDatabase() error {
	var names []string
	for _, a := range s.All() {
		if hasDatabase(a) {
			names = append(names, a.Plan.Name)
		}
	}
	const problem = "only a service, or another app that has a dsn, has a database to copy"
	if len(names) == 0 {
		return errors.New(problem + ", and this stack has none")
	}
	return fmt.Errorf("%s; name one of these: %s", problem, strings.Join(names, ", "))
}

func (s *Stack) sourceOf(a *app.App) *database.Source {
	d := &s.databases
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sources == nil {
		d.sources = map[*app.App]*database.Source{}
	}
	if d.sources[a] == nil {
		d.sources[a] = database.NewSource(s.life, a.Plan, a.Info().DSN, s.bootForData(a.Plan.Name))
	}
	return d.sources[a]
}

// bootForData returns the function that boots a clone for the data of one app. The apps that may fill it boot too.
// They are stopped once they are ready, so that no worker takes the jobs of a test.
func (s *Stack) bootForData(name string) database.Boot {
	return func(ctx context.Context, use func(context.Context, database.Clone) error) error {
		clone, life, stop, err := s.startClone(ctx, name)
		if err != nil {
			return err
		}
		s.databases.running.Store(clone, nil)
		defer s.databases.running.Delete(clone)
		life, release := clone.alarms.watch(life)
		defer release()
		a := clone.app(name)
		others := slices.DeleteFunc(slices.Clone(clone.All()), func(b *app.App) bool { return b == a || a.Needs(b) })
		err = clone.locked(life, func(context.Context) error {
			clone.StopEach(others, (*app.App).Stop)
			return nil
		})
		if err == nil {
			err = use(life, database.Clone{DSN: a.Info().DSN, Root: a.Box.Root.Path, RunClient: a.RunDatabaseClient})
		}
		if failure := stop(); failure != nil {
			return failure
		}
		return err
	}
}

// starts reports whether the stack starts an app. A clone for the data of one app starts only that app, those that
// need it, and what they need. The others only get a root and ports, so that every variable has a value.
func (s *Stack) starts(a *app.App) bool {
	wanted := s.app(s.options.dataOf)
	return wanted == nil || slices.ContainsFunc(s.All(), func(user *app.App) bool {
		fills := user == wanted || user.Needs(wanted) && user.Plan.Kind != plan.Group
		return fills && (user == a || user.Needs(a))
	})
}
