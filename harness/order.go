package harness

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// allNeeds lists the apps that this one needs, directly or not.
func (a *instance) allNeeds() (needs []*instance) {
	for _, need := range a.app.Needs() {
		needs = append(needs, need.local)
	}
	return needs
}

func await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// fail records an error of the app and raises an alarm, unless the error only says that ctx has ended.
// It then returns the cause of that end, so that no caller records the error again. An alarm must end ctx.
func (a *instance) fail(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() == nil || !errors.Is(err, context.Cause(ctx)) {
		a.health.record(err)
		a.stack.alarms.raise()
	}
	return context.Cause(ctx)
}

// appWork has the type of a method expression such as (*instance).boot.
type appWork func(*instance, context.Context) error

// inOrder does work for some apps at once, but for each after those that it needs. It reports a failure as fail does.
func (s *stack) inOrder(ctx context.Context, apps []*instance, work appWork) error {
	concurrently(apps, (*instance).allNeeds, func(a *instance) {
		if ctx.Err() == nil {
			_ = a.fail(ctx, work(a, ctx)) // ctx has it
		}
	})
	return context.Cause(ctx)
}

// stopInOrder stops some apps at once, but each after those that need it. It returns how long each took.
func (s *stack) stopInOrder(apps []*instance, stop func(*instance)) map[*instance]time.Duration {
	users := map[*instance][]*instance{}
	for _, a := range apps {
		for _, need := range a.allNeeds() {
			users[need] = append(users[need], a)
		}
	}
	var mu sync.Mutex
	took := map[*instance]time.Duration{}
	concurrently(apps, func(a *instance) []*instance { return users[a] }, func(a *instance) {
		began := time.Now()
		stop(a)
		mu.Lock()
		defer mu.Unlock()
		took[a] = time.Since(began)
	})
	return took
}

// concurrently calls work for each app, once it has returned for those of apps that after lists.
func concurrently(apps []*instance, after func(*instance) []*instance, work func(*instance)) {
	done := make([]chan struct{}, len(apps))
	for i := range done {
		done[i] = make(chan struct{})
	}
	var all sync.WaitGroup
	for i, a := range apps {
		all.Go(func() {
			defer close(done[i])
			for _, earlier := range after(a) {
				if j := slices.Index(apps, earlier); j >= 0 {
					<-done[j]
				}
			}
			work(a)
		})
	}
	all.Wait()
}
