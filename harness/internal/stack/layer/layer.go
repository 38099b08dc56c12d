// Package layer decides which apps of a stack start from which snapshot, and makes the snapshots that are missing.
// Package snapshot stores them.
//
// Of the packages that run a stack it imports only event, plan, control and app.
package layer

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
)

// A Stack is what layers need of the stack that they are parts of.
type Stack interface {
	// All lists each app after those that it needs.
	All() []*app.App
	// Up does work for some apps at once, but for each after those that it needs. It records a failure, and then
	// returns the cause with which ctx has ended.
	Up(ctx context.Context, apps []*app.App, work func(context.Context, *app.App) error) error
	// StopEach does work for some apps at once, but for each after those that need it.
	StopEach(apps []*app.App, work func(*app.App))
}

// A Layer is the part of a stack that one snapshot covers: an app that has a snapshot, all that it needs, and every
// earlier layer that shares an app with those. So two jobs that fill one database get layers on top of each other,
// and no snapshot holds a part of the other job's work.
type Layer struct {
	// Owner is the app that has the snapshot. Apps are all that the layer covers, in the stack's order.
	Owner *app.App
	Apps  []*app.App

	stack Stack
	below []*Layer

	// These change at each start and reset.
	key     key
	digests *snapshot.Digests
	// slot and image are those of key, once it has been looked up or made.
	slot  *snapshot.Slot
	image *snapshot.Image
}

// Plan returns the top layers of a stack. They share no app.
func Plan(stack Stack) (tops []*Layer) {
	for _, owner := range stack.All() {
		if owner.Plan.Snapshot == nil {
			continue
		}
		l := &Layer{Owner: owner, stack: stack}
		tops = slices.DeleteFunc(tops, func(earlier *Layer) bool {
			overlaps := slices.ContainsFunc(earlier.Apps, owner.Needs)
			if overlaps {
				l.below = append(l.below, earlier)
			}
			return overlaps
		})
		for _, a := range stack.All() {
			if a == owner || owner.Needs(a) || Of(l.below, a) != nil {
				l.Apps = append(l.Apps, a)
			}
		}
		owner.Defer(l.forget)
		tops = append(tops, l)
	}
	return tops
}

// Of returns the one of some layers that covers an app, or nil.
func Of(layers []*Layer, a *app.App) *Layer {
	if i := slices.IndexFunc(layers, func(l *Layer) bool { return slices.Contains(l.Apps, a) }); i >= 0 {
		return layers[i]
	}
	return nil
}

// Image returns the layer's snapshot. It is nil if none has been found or kept, and for a nil layer.
func (l *Layer) Image() *snapshot.Image {
	if l == nil {
		return nil
	}
	return l.image
}

// own returns the layer's apps that no layer below covers.
func (l *Layer) own() []*app.App {
	return slices.DeleteFunc(slices.Clone(l.Apps), func(a *app.App) bool { return Of(l.below, a) != nil })
}

// withBelow lists the layer and all those that it covers, each after those below it.
func (l *Layer) withBelow() (all []*Layer) {
	for _, below := range l.below {
		all = append(all, below.withBelow()...)
	}
	return append(all, l)
}

// Refresh works out which snapshot fits the apps now, and gives up any that is out of date or damaged.
// The apps must be built.
func (l *Layer) Refresh(ctx context.Context) error {
	keys, err := l.findKeys(ctx)
	if err != nil {
		return err
	}
	for one, key := range keys {
		if !one.key.equals(key) {
			one.forget()
		}
		one.key = key
	}
	l.forgetOutdated()
	return nil
}

func (l *Layer) forgetOutdated() {
	if l.image != nil && l.image.IsCurrent() {
		return // it has the files and the expiry of those below it too
	}
	l.forget()
	for _, below := range l.below {
		below.forgetOutdated()
	}
}

// Close closes the snapshots of a top layer that is replaced, and of those below it.
func (l *Layer) Close() {
	for _, one := range l.withBelow() {
		one.forget()
	}
}

// forget closes the layer's snapshot.
func (l *Layer) forget() {
	if l.image != nil {
		l.image.Close()
	}
	if l.slot != nil {
		l.slot.Close()
	}
	l.image, l.slot = nil, nil
}

// Settle finds the layer's snapshot, or makes it if no run has. Afterwards App.Start with [Layer.Image] is all that
// each app needs: it is still built if the snapshot was found, stopped if it was made, and ready if none can be kept.
func (l *Layer) Settle(ctx context.Context) error {
	unlock, err := l.findOrLock(ctx)
	if err != nil || unlock == nil {
		return err
	}
	defer unlock()
	return l.make(ctx)
}

// find sets image, if a snapshot fits.
func (l *Layer) find(ctx context.Context) error {
	if l.image != nil {
		return nil
	}
	if l.slot == nil {
		spec := l.Owner.Box.Spec
		slot, err := snapshot.OpenSlot(ctx, spec.Base, spec.Repo, spec.Name, l.key.config.Hash(), l.key.content.Hash())
		if err != nil {
			return l.Owner.Progress.Classify(ctx, "snapshot", l.Owner.ExplainFullDisk(err))
		}
		l.slot = slot
	}
	l.image = l.slot.Find(l.origin())
	return nil
}

// findOrLock sets image, or else returns with the slot locked. Of runs that start together, one makes the snapshot.
// No deadlock can come of that: the holder waits only for the layers below, whose keys are a part of its own.
func (l *Layer) findOrLock(ctx context.Context) (unlock func(), err error) {
	if l.lacksInputs() != nil {
		return func() {}, nil // no run makes this snapshot, so none need wait
	}
	if err := l.find(ctx); err != nil || l.image != nil {
		return nil, err
	}
	err = l.Owner.Progress.Step(ctx, "lookup", func(s *event.Step) error {
		s.WaitFor("another run to make the snapshot")
		if unlock, err = l.slot.Lock(ctx); err != nil {
			return l.Owner.ExplainFullDisk(err)
		}
		s.Result = "no snapshot fits, so this run makes one"
		if l.image = l.slot.Find(l.origin()); l.image != nil {
			s.Result = "another run has made the snapshot"
			unlock()
			unlock = nil
		}
		return nil
	})
	return unlock, err
}

// origin describes this run to a snapshot.
func (l *Layer) origin() snapshot.Origin {
	o := snapshot.Origin{Roots: map[string]string{}, Ports: map[string]int{}}
	for _, a := range l.stack.All() {
		info := a.Info()
		// Inside a guarded run, the base also has another path each time. No app has a slash in its name.
		o.Roots[info.Name], o.Roots[info.Name+"/"] = filepath.Base(info.Root), info.Root
		for key, port := range info.Ports {
			o.Ports[info.Name+" "+key] = port
		}
	}
	return o
}

func (l *Layer) roots() (paths []string) {
	for _, a := range l.stack.All() {
		paths = append(paths, a.Info().Root)
	}
	return paths
}

// ForReset returns the layers that a reset can start from while some apps are reset in place. It replaces each layer
// whose snapshot does not go with that by those below it that have one. The apps that are left over start without.
func ForReset(ctx context.Context, tops []*Layer, inPlace []*app.App) (usable []*Layer, err error) {
	conflicts := func(a *app.App) bool {
		if slices.Contains(inPlace, a) {
			return a.Plan.Kind == plan.Job && len(a.Plan.Needs) > 0 // its command would repeat what the snapshot holds
		}
		// The snapshot would skip what the app wrote to another, which that one's command has undone.
		return a.Plan.Kind != plan.Group && slices.ContainsFunc(inPlace, a.Needs)
	}
	var visit func(layers []*Layer, areTops bool) error
	visit = func(layers []*Layer, areTops bool) error {
		for _, l := range layers {
			fits := !slices.ContainsFunc(l.Apps, conflicts)
			if fits && !areTops {
				if err := l.find(ctx); err != nil {
					return err
				}
			}
			if fits && (areTops || l.image != nil) {
				usable = append(usable, l)
			} else if err := visit(l.below, false); err != nil {
				return err
			}
		}
		return nil
	}
	err = visit(tops, true)
	return usable, err
}
