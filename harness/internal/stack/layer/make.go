package layer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
)

// make starts the layer's apps without its snapshot, and then stops them and saves their roots.
func (l *Layer) make(ctx context.Context) error {
	used, stopRecording := record(l.Apps) // a server below may read a file for a job of this layer
	defer stopRecording()
	if err := l.startBelow(ctx); err != nil {
		return err
	}
	ports := &writtenPorts{all: l.origin().Ports, found: map[string]int{}}
	for _, below := range l.below {
		if below.image != nil {
			maps.Copy(ports.found, below.image.Ports())
		}
	}
	if err := l.stack.Up(ctx, l.own(), ports.start); err != nil {
		return err
	}
	if why, err := l.whyNotStop(ctx); err != nil {
		return err
	} else if why != "" {
		l.keepNone(why)
		return nil
	}
	return l.Owner.Progress.Step(ctx, "snapshot", func(step *event.Step) error {
		step.WaitFor("the apps to stop")
		if err := l.stopApps(used); err != nil {
			return err
		}
		return l.save(ctx, step, ports.found, used)
	})
}

// startBelow takes the apps of the layers below to ready.
func (l *Layer) startBelow(ctx context.Context) error {
	settled := map[*Layer]func() error{}
	var apps []*app.App
	for _, below := range l.below {
		settled[below] = sync.OnceValue(func() error { return below.Settle(ctx) })
		apps = append(apps, below.Apps...)
	}
	return l.stack.Up(ctx, apps, func(ctx context.Context, a *app.App) error {
		below := Of(l.below, a)
		if err := settled[below](); err != nil {
			return err
		}
		return a.Start(ctx, below.image)
	})
}

func (l *Layer) keepNone(why string) { l.Owner.Progress.Notice("no snapshot is kept, because " + why) }

// whyNotStop says why the layer's apps, which are ready, should not be stopped for a snapshot, or returns "".
func (l *Layer) whyNotStop(ctx context.Context) (string, error) {
	if a := l.lacksInputs(); a != nil {
		const format = "this guard level cannot record which files %s reads; list them in its snapshot.inputs"
		return fmt.Sprintf(format, a.Plan.Name), nil
	}
	for _, a := range l.Apps {
		if a.Plan.Kind != plan.Job && len(a.Plan.Init) == 0 {
			continue
		}
		for _, need := range l.Apps {
			if a.Needs(need) && keepsNoFiles(need) {
				const format = "%s keeps no files, and so would lose what %s has given it"
				return fmt.Sprintf(format, need.Plan.Name, a.Plan.Name), nil
			}
		}
	}
	if changed, err := l.changedSinceKey(ctx); err != nil {
		return "", err
	} else if changed != "" {
		return changed + " changed during the start", nil
	}
	if i := slices.IndexFunc(l.below, func(below *Layer) bool { return below.image == nil }); i >= 0 {
		return l.below[i].Owner.Plan.Name + " has none", nil // so nothing is known of the files that it used
	}
	return "", nil
}

// lacksInputs returns an app of the layer whose data depends on files that are neither recorded nor listed, or nil.
func (l *Layer) lacksInputs() *app.App {
	for _, a := range l.Apps {
		p := a.Plan
		if a.RecordsFiles() || p.Snapshot != nil && len(p.Snapshot.Inputs) > 0 {
			continue
		}
		// A server of the user's own asks for a snapshot because of what it writes as it boots.
		if runsOwnSetup(a) || p.Snapshot != nil && p.StaysUp() && len(p.Software.Programs) == 0 {
			return a
		}
	}
	return nil
}

// runsOwnSetup reports whether the app is a job, or has an init command that did not come with its software.
func runsOwnSetup(a *app.App) bool {
	isOwn := func(c plan.Command) bool { return !c.OfSoftware }
	return a.Plan.Kind == plan.Job || slices.ContainsFunc(a.Plan.Init, isOwn)
}

// keepsNoFiles reports whether a running app has no file in its root, and will write none when it is stopped.
// What its scratch home had before the boot does not count, as the harness puts files there.
func keepsNoFiles(a *app.App) bool {
	process, began := a.Running()
	if process == nil || a.Plan.StopSignal != syscall.SIGKILL {
		return false
	}
	return filepath.Walk(a.Box.Root.Path, func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
			return err
		case path == a.Box.Private(""):
			return fs.SkipDir
		case info.Mode().IsRegular() && (!fspath.Within(path, a.Box.Home()) || info.ModTime().After(began)):
			return fs.ErrExist
		}
		return nil
	}) == nil
}

// stopApps stops the layer's servers and workers, and adds the files that they have used.
func (l *Layer) stopApps(used *usedFiles) error {
	errs := make([]error, len(l.Apps))
	l.stack.StopEach(l.Apps, func(a *app.App) {
		if !a.Plan.StaysUp() {
			return // a job stays ready, so that it does not run again
		}
		process, _ := a.Running()
		began := time.Now()
		if a.Stop(); process != nil {
			used.add(a.Plan.Name, process.Result())
			errs[slices.Index(l.Apps, a)] = checkStoppedWell(a.Plan, time.Since(began), process.Result())
		}
	})
	return errors.Join(errs...)
}

// crashSignals also count in an exit code: a shell exits with 128 plus the signal that ended its command.
var crashSignals = []syscall.Signal{
	syscall.SIGILL, syscall.SIGTRAP, syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGKILL, syscall.SIGSEGV,
}

// checkStoppedWell fails for an app that had to be killed or that crashed, and so may not have written its data.
func checkStoppedWell(p *plan.App, took time.Duration, result command.Result) error {
	signal := result.Signal
	if inCode := syscall.Signal(result.Code - 128); slices.Contains(crashSignals, inCode) {
		signal = inCode
	}
	var what, advice string
	switch {
	case p.StopSignal == syscall.SIGKILL:
		return nil
	case took >= p.StopGrace:
		what, advice = fmt.Sprintf("did not stop within %v", p.StopGrace), "raise stop.grace, or set"
	case signal != 0 && signal != p.StopSignal:
		what, advice = fmt.Sprintf("died of signal %d (%v) while it stopped", int(signal), signal), "set"
	default:
		return nil
	}
	const format = "it %s, so its files may be incomplete; " +
		"%s stop.signal to one that ends it: KILL if its files are always complete"
	return &event.AppError{App: p.Name, Step: "snapshot", Err: fmt.Errorf(format, what, advice)}
}

// save makes the snapshot of the stopped apps, unless it would give later runs other data than they have.
func (l *Layer) save(ctx context.Context, step *event.Step, ports map[string]int, used *usedFiles) (err error) {
	step.Result = "not kept"
	// Later runs would skip the command that committed a violation, and pass.
	if slices.ContainsFunc(l.Apps, func(a *app.App) bool { return a.Err() != nil }) {
		step.Result += ", because an app has failed"
		return nil
	}
	origin, dirs := l.origin(), map[string]*snapshot.Dir{}
	for _, a := range l.Apps {
		if place, err := a.ChangedTemplate(ctx); err != nil {
			return a.ExplainFullDisk(err)
		} else if place != "" {
			const format = "%s changed during the start of %s, and a snapshot would undo that: it is a template. " +
				"Let init copy it, and change the copy"
			l.keepNone(fmt.Sprintf(format, place, a.Plan.Name))
			return nil
		}
		dirs[a.Plan.Name] = a.RootDir()
	}
	files, whyNot := used.describe(l)
	if whyNot != "" {
		l.keepNone(whyNot)
		return nil
	}
	step.Result = ""
	step.WaitFor("the copy of the roots")
	origin.Ports, origin.Used, origin.JobOutput = ports, files, used.jobOutput(l)
	origin.Made, origin.Expires = used.began, l.expiry(used.began)
	l.image, err = l.slot.Save(ctx, origin, dirs)
	return l.Owner.ExplainFullDisk(err)
}

// defaultExpiry is how long the data of a job or of an app's own init is used.
const defaultExpiry = 24 * time.Hour

// expiry returns when the layer's data is too old, or zero if it never is. That data includes the snapshots below.
func (l *Layer) expiry(made time.Time) (first time.Time) {
	if limit := l.Owner.Plan.Snapshot.Expires; limit > 0 {
		first = made.Add(limit)
	} else if slices.ContainsFunc(l.own(), func(a *app.App) bool { return runsOwnSetup(a) || len(a.Plan.Seed) > 0 }) {
		first = made.Add(defaultExpiry)
	}
	for _, below := range l.below {
		if at := below.image.Expires(); !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// writtenPorts finds the ports that init commands and jobs write into files. A run on other ports must not skip those
// commands. The numbers cannot be replaced instead, because any of them may be data that only looks like a port.
type writtenPorts struct {
	// all and found map the names of snapshot.Origin to ports.
	all   map[string]int
	mu    sync.Mutex
	found map[string]int
}

// start starts an app whose root will be in a snapshot. A server writes its own files again at each boot, so only
// what comes before its boot is searched.
func (w *writtenPorts) start(ctx context.Context, a *app.App) error {
	isJob := a.Plan.Kind == plan.Job
	if !isJob && len(a.Plan.Init) == 0 {
		return a.Start(ctx, nil)
	}
	numbers := slices.Collect(maps.Values(w.all))
	var before []snapshot.Mention
	err := a.Prepare(ctx, app.Source{BeforeInit: func() { before = a.RootDir().FindNumbers(ctx, numbers) }})
	if err == nil && isJob {
		err = a.Start(ctx, nil)
	}
	if err != nil {
		return err
	}
	for _, mention := range a.RootDir().FindNumbers(ctx, numbers) {
		if !slices.Contains(before, mention) {
			w.add(a, mention)
		}
	}
	return a.Start(ctx, nil)
}

func (w *writtenPorts) add(a *app.App, mention snapshot.Mention) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, port := range w.all {
		if port != mention.Number || w.found[name] != 0 {
			continue
		}
		w.found[name] = port
		place, _ := filepath.Rel(a.Box.Root.Path, mention.Path) // it is in the root
		const format = "%s holds the port %d, so the snapshot serves only runs that get the same one; " +
			"make that file a template, or pass the port in run"
		a.Progress.Notice(fmt.Sprintf(format, place, port))
	}
}
