package harness

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/snapshot"
)

// writtenPorts finds the ports that init commands and jobs write into files. A run on other ports must not skip those
// commands. The numbers cannot be replaced instead, because any of them may be data that only looks like a port.
type writtenPorts struct {
	// all and found map the names of snapshot.Origin to ports.
	all   map[string]int
	mu    sync.Mutex
	found map[string]int
}

// startAndWatch is instance.startAnew for an app whose root will be in a snapshot.
func (w *writtenPorts) startAndWatch(ctx context.Context, a *instance) error {
	if err := a.furnishAnew(ctx); err != nil {
		return err
	}
	// A server writes its own files again at each boot, so it is not watched.
	skipped, rest := []func(context.Context) error{a.runInit}, []func(context.Context) error{a.boot, a.prove}
	if a.spec.Kind == Job {
		skipped, rest = append(skipped, a.boot), nil
	} else if len(a.spec.Init) == 0 {
		return runStages(ctx, rest...)
	}
	numbers := slices.Collect(maps.Values(w.all))
	before := a.rootDir().FindNumbers(ctx, numbers)
	if err := runStages(ctx, skipped...); err != nil {
		return err
	}
	for _, mention := range a.rootDir().FindNumbers(ctx, numbers) {
		if !slices.Contains(before, mention) {
			w.add(a, mention)
		}
	}
	return runStages(ctx, rest...)
}

func (w *writtenPorts) add(a *instance, mention snapshot.Mention) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, port := range w.all {
		if port != mention.Number || w.found[name] != 0 {
			continue
		}
		w.found[name] = port
		place, _ := filepath.Rel(a.app.Root(), mention.Path) // it is in the root
		const format = "%s holds the port %d, so the snapshot serves only runs that get the same one; " +
			"make that file a template, or pass the port in run"
		a.progress.notice(fmt.Sprintf(format, place, port))
	}
}
