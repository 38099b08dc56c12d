package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/snapshot"
)

// Snapshot keeps the roots of an app and of all that it needs, as they are once it is ready. Later runs and resets
// start from that, without their Init and their jobs. It is made anew when one of those apps changes: its spec, its
// fixtures, its build's output, a program or a file that its commands name or, at level kernel, use, or Inputs.
//
// Below level kernel the files that commands read are not recorded. There a job, an app with an Init of its own, and an
// app that has Snapshot and is not a ready-made service are each in a snapshot only if they list Inputs.
//
// A snapshot holds files. The apps are stopped while it is made, and lose what they keep only in memory.
type Snapshot struct {
	// Inputs are further files and directories that the data depends on, relative to Spec.Repo.
	// In them * matches within one element, and ** any number of elements.
	Inputs []string
	// Expires is how long the snapshot is used, because seeds read the clock. Default: 24 hours if it holds the data of
	// a job or of an app's own Init, and otherwise no limit.
	Expires time.Duration
}

// A layer is the part of a stack that one snapshot covers: an app that has Snapshot, all that it needs, and every
// earlier layer that shares an app with those. So two jobs that fill one database get layers on top of each other,
// and no snapshot holds a part of the other job's work.
type layer struct {
	owner *instance
	// below are the layers that this one covers, and apps all the apps, in the stack's order.
	below []*layer
	apps  []*instance

	// These change at each start and reset.
	key     layerKey
	digests *snapshot.Digests
	// slot and image are those of key, once it has been looked up or made.
	slot  *snapshot.Slot
	image *snapshot.Image

	// decided is closed, at the first start, once the layer's apps will not be stopped for a snapshot.
	decided chan struct{}
}

// planLayers returns the top layers of a stack. They share no app.
func planLayers(apps []*instance) (tops []*layer) {
	for _, owner := range apps {
		if owner.spec.Snapshot == nil {
			continue
		}
		l, needs := &layer{owner: owner, decided: make(chan struct{})}, owner.allNeeds()
		tops = slices.DeleteFunc(tops, func(earlier *layer) bool {
			overlaps := slices.ContainsFunc(needs, earlier.covers)
			if overlaps {
				l.below = append(l.below, earlier)
			}
			return overlaps
		})
		for _, a := range apps {
			if a == owner || slices.Contains(needs, a) || layerOf(l.below, a) != nil {
				l.apps = append(l.apps, a)
			}
		}
		tops = append(tops, l)
	}
	return tops
}

func (l *layer) covers(a *instance) bool { return slices.Contains(l.apps, a) }

// layerOf returns the one of some layers that covers an app, or nil.
func layerOf(layers []*layer, a *instance) *layer {
	if i := slices.IndexFunc(layers, func(l *layer) bool { return l.covers(a) }); i >= 0 {
		return layers[i]
	}
	return nil
}

// uncovered returns the apps that none of the layers covers.
func uncovered(apps []*instance, layers []*layer) []*instance {
	return slices.DeleteFunc(slices.Clone(apps), func(a *instance) bool { return layerOf(layers, a) != nil })
}

// startApp is instance.start for an app of a top layer. The owner's call starts them all.
func (l *layer) startApp(ctx context.Context, a *instance) error {
	err := runStages(ctx, a.build, func(ctx context.Context) error {
		return a.progress.classify(ctx, "root", a.buildEnv(ctx), "")
	})
	if err != nil {
		return err
	}
	close(a.built)
	if a != l.owner {
		return nil
	}
	for _, other := range l.apps {
		if err := await(ctx, other.built); err != nil {
			return err
		}
	}
	keys, err := l.findKeys(ctx)
	if err != nil {
		return err
	}
	l.setKeys(keys)
	if err := l.bringUp(ctx, func() { close(l.decided) }); err != nil {
		return err
	}
	for _, other := range l.apps {
		close(other.up)
	}
	return nil
}

// awaitSnapshots holds back an app that no snapshot covers. What it wrote to another app must not get into one.
func (a *instance) awaitSnapshots(ctx context.Context) error {
	for _, l := range a.stack.layers {
		if err := await(ctx, l.decided); err != nil {
			return err
		}
	}
	return nil
}

// bringUp takes the layer's apps from stopped to ready and proven: from the snapshot, which it makes if no run has.
// It calls decided before they boot for the last time.
func (l *layer) bringUp(ctx context.Context, decided func()) error {
	s := l.owner.stack
	unlock, err := l.findOrLock(ctx)
	if err != nil {
		return l.owner.fail(ctx, err)
	}
	if unlock == nil {
		decided()
		return s.inOrder(ctx, l.apps, resumeFrom(l.image))
	}
	stopped, err := l.make(ctx)
	unlock()
	if err != nil {
		return err
	}
	decided()
	return s.inOrder(ctx, stopped, (*instance).bootAgain)
}

// find sets image, if a snapshot fits.
func (l *layer) find(ctx context.Context) (err error) {
	if l.image != nil {
		return nil
	}
	spec := l.owner.box.Spec
	if l.slot == nil {
		l.slot, err = snapshot.OpenSlot(ctx, spec.Base, spec.Repo, spec.Name, l.key.config.Hash(), l.key.content.Hash())
		if err != nil {
			l.slot = nil
			return l.owner.progress.classify(ctx, "snapshot", explainFullDisk(err, l.owner), "")
		}
	}
	l.image = l.slot.Find(l.owner.stack.origin())
	return nil
}

// findOrLock sets image, or else returns with the slot locked. Of runs that start together, one makes the snapshot.
// No deadlock can come of that: the holder waits only for the layers below, whose keys are a part of its own.
func (l *layer) findOrLock(ctx context.Context) (unlock func(), err error) {
	if l.lacksInputs() != nil {
		return func() {}, nil // no run makes this snapshot, so none need wait
	}
	if err := l.find(ctx); err != nil || l.image != nil {
		return nil, err
	}
	err = l.owner.progress.step(ctx, "lookup", func(s *step) error {
		s.waitFor("another run to make the snapshot")
		if unlock, err = l.slot.Lock(ctx); err != nil {
			return explainFullDisk(err, l.owner)
		}
		s.result = "no snapshot fits, so this run makes one"
		if l.image = l.slot.Find(l.owner.stack.origin()); l.image != nil {
			s.result = "another run has made the snapshot"
			unlock()
			unlock = nil
		}
		return nil
	})
	return unlock, err
}

// resumeFrom returns the work that starts an app from a snapshot.
func resumeFrom(image *snapshot.Image) appWork {
	return func(a *instance, ctx context.Context) error {
		if err := a.restoreRoot(ctx, image); err != nil {
			return err
		}
		return a.bootAgain(ctx)
	}
}

// make starts the layer's apps without its snapshot, and then saves their roots. It returns those that it has stopped.
func (l *layer) make(ctx context.Context) (stopped []*instance, err error) {
	s := l.owner.stack
	used, stopWatching := watchCommands(l.apps) // a server below may read a file for a job of this layer
	defer stopWatching()
	if err := bringUpAll(ctx, l.below); err != nil {
		return nil, err
	}
	ports := &writtenPorts{all: s.origin().Ports, found: map[string]int{}}
	for _, below := range l.below {
		if below.image != nil {
			maps.Copy(ports.found, below.image.Ports())
		}
	}
	own := uncovered(l.apps, l.below)
	err = s.inOrder(ctx, own, func(a *instance, ctx context.Context) error { return ports.startAndWatch(ctx, a) })
	if err != nil {
		return nil, err
	}
	if why, err := l.whyNotStop(ctx); err != nil {
		return nil, l.owner.fail(ctx, err)
	} else if why != "" {
		l.keepNone(why)
		return nil, nil
	}
	return l.apps, l.owner.fail(ctx, l.owner.progress.step(ctx, "snapshot", func(step *step) error {
		step.waitFor("the apps to stop")
		if err := l.stopApps(used); err != nil {
			return err
		}
		return l.save(ctx, step, ports.found, used)
	}))
}

func (l *layer) keepNone(why string) { l.owner.progress.notice("no snapshot is kept, because " + why) }

func bringUpAll(ctx context.Context, layers []*layer) error {
	var all errgroup.Group // a failure raises an alarm, which cancels the others
	for _, l := range layers {
		all.Go(func() error { return l.bringUp(ctx, func() {}) })
	}
	return all.Wait()
}

// stopApps stops the layer's apps for its snapshot, and adds the files that they have used.
func (l *layer) stopApps(used *usedFiles) (err error) {
	running := map[*instance]*process{}
	for _, a := range l.apps {
		running[a] = a.health.current()
	}
	for a, took := range l.owner.stack.stopInOrder(l.apps, func(a *instance) { a.server.stop() }) {
		if p := running[a]; p != nil {
			result := p.Result()
			used.add(result)
			err = errors.Join(err, a.checkStoppedWell(took, result))
		}
	}
	return err
}

// save makes the snapshot of the stopped apps, unless it would give later runs other data than they have.
func (l *layer) save(ctx context.Context, step *step, ports map[string]int, used *usedFiles) (err error) {
	step.result = "not kept"
	// Later runs would skip the command that committed a violation, and pass.
	if slices.ContainsFunc(l.apps, func(a *instance) bool { return a.health.err() != nil }) {
		step.result += ", because an app has failed"
		return nil
	}
	origin, dirs := l.owner.stack.origin(), map[string]*snapshot.Dir{}
	for _, a := range l.apps {
		if place, err := a.changedTemplate(ctx); err != nil {
			return explainFullDisk(err, a)
		} else if place != "" {
			const format = "%s changed during the start of %s, and a snapshot would undo that: it is a template. " +
				"Let init copy it, and change the copy"
			l.keepNone(fmt.Sprintf(format, place, a.spec.Name))
			return nil
		}
		dirs[a.spec.Name] = a.rootDir()
	}
	files, whyNot := used.describe(l)
	if whyNot != "" {
		l.keepNone(whyNot)
		return nil
	}
	step.result = ""
	step.waitFor("the copy of the roots")
	origin.Ports, origin.Used = ports, files
	origin.Made, origin.Expires = used.began, l.expiry(used.began)
	l.image, err = l.slot.Save(ctx, origin, dirs)
	return explainFullDisk(err, l.owner)
}

// defaultExpiry is how long the data of a job or of an app's own init is used.
const defaultExpiry = 24 * time.Hour

// expiry returns when the layer's data is too old, or zero if it never is. That data includes the snapshots below.
func (l *layer) expiry(made time.Time) (first time.Time) {
	if limit := l.owner.spec.Snapshot.Expires; limit > 0 {
		first = made.Add(limit)
	} else if slices.ContainsFunc(uncovered(l.apps, l.below), func(a *instance) bool { return a.spec.runsOwnSetup() }) {
		first = made.Add(defaultExpiry)
	}
	for _, below := range l.below {
		if at := below.image.Expires(); !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// origin describes this run to a snapshot.
func (s *stack) origin() snapshot.Origin {
	o := snapshot.Origin{Roots: map[string]string{}, Ports: map[string]int{}}
	for _, a := range s.apps {
		// Inside a guarded run, the base also has another path each time. No app has a slash in its name.
		o.Roots[a.spec.Name], o.Roots[a.spec.Name+"/"] = filepath.Base(a.app.Root()), a.app.Root()
		for key, port := range a.app.Ports() {
			o.Ports[a.spec.Name+" "+key] = port
		}
	}
	return o
}

func explainFullDisk(err error, a *instance) error {
	if !snapshot.IsDiskFull(err) {
		return err
	}
	const format = "the disk that holds %s is full: %w; run `scratch sweep --all`, or set %s to a folder with more room"
	return fmt.Errorf(format, filepath.Dir(a.app.Root()), err, root.Base(a.spec.Base).Setting())
}

// forget closes the layer's snapshot.
func (l *layer) forget() {
	if l.image != nil {
		l.image.Close()
	}
	if l.slot != nil {
		l.slot.Close()
	}
	l.image, l.slot = nil, nil
}

// withBelow lists the layer and all those that it covers, each after those below it.
func (l *layer) withBelow() (all []*layer) {
	for _, below := range l.below {
		all = append(all, below.withBelow()...)
	}
	return append(all, l)
}

// planSnapshots sets the stack's layers. A learning run has none, because it must see every command run.
func (s *stack) planSnapshots() {
	if s.learning {
		return
	}
	s.layers = planLayers(s.apps)
	for _, top := range s.layers {
		for _, l := range top.withBelow() {
			l.owner.cleanups = append(l.owner.cleanups, l.forget)
		}
	}
}
