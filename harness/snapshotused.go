package harness

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/snapshot"
)

// maxUsedFiles is below the number at which the guard stops recording.
const maxUsedFiles = 60_000

// usedFiles gathers what the guard sees commands use while a snapshot is made. The key has only the files that the
// commands name, and so lacks a Makefile or an imported module.
type usedFiles struct {
	began time.Time
	mu    sync.Mutex
	// opened is as command.Result.Touched.
	opened map[string]bool
}

// watchCommands records the commands that some apps start, until stop is called. A layer below may do the same for its
// apps meanwhile.
func watchCommands(apps []*instance) (u *usedFiles, stop func()) {
	u = &usedFiles{began: time.Now(), opened: map[string]bool{}}
	before := make([]*usedFiles, len(apps))
	for i, a := range apps {
		before[i], a.launcher.used = a.launcher.used, u
	}
	return u, func() {
		for i, a := range apps {
			a.launcher.used = before[i]
		}
	}
}

// watch asks the guard to record what a command uses in the checkout.
func (u *usedFiles) watch(cmd *command.Cmd) {
	if u != nil {
		policy := *cmd.Policy
		policy.Watch = policy.Sources
		cmd.Policy = &policy
	}
}

func (u *usedFiles) add(result command.Result) {
	if u == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for path, opened := range result.Touched {
		u.opened[path] = u.opened[path] || opened
	}
}

// describe returns what the layer's data depends on, or else why that cannot be known.
func (u *usedFiles) describe(l *layer) (all []snapshot.Used, whyNot string) {
	if len(u.opened) > maxUsedFiles {
		return nil, "its commands use too many files to check them at each start"
	}
	written, writable := l.owner.stack.roots(), []string(nil)
	for _, a := range l.apps {
		written = slices.Concat(written, a.homes.paths(inShared), a.homes.paths(inGiven))
		writable = append(writable, a.box.Cell.Policy.Grant.Write...)
	}
	for _, below := range l.below {
		all = append(all, below.image.Used()...)
	}
	for _, path := range slices.Sorted(maps.Keys(u.opened)) {
		if fspath.WithinAny(path, written) {
			continue
		}
		switch used, changed := snapshot.ReadUsed(path, u.opened[path], u.began); {
		// The time of the repo's own directory says nothing, as builds and other runs make files in it.
		case !changed, fspath.Within(l.owner.box.Spec.Repo, path):
			all = append(all, used)
		case !fspath.CoveredByAny(path, writable):
			return nil, path + " changed during the start"
		case fspath.IsDir(path): // a file is the commands' own output, but its directory may get more inputs
			all = append(all, used)
		}
	}
	return all, ""
}

// warnOfUnseenFiles tells the user if a job's snapshot rests only on the files that its command names.
func (l *layer) warnOfUnseenFiles() {
	a := l.owner
	if a.spec.Kind == Job && len(a.spec.Snapshot.Inputs) == 0 && !a.box.Cell.Status.Can().Report {
		a.progress.notice("at this guard level only a change of a file that the command names makes a new snapshot; " +
			"list the others in snapshot.inputs")
	}
}

// forgetOutdated makes the layer, and those below it, give up a snapshot whose commands used a file that has changed.
func (l *layer) forgetOutdated() {
	if l.image != nil && l.image.IsCurrent() {
		return // it lists the files of those below it too
	}
	l.forget()
	for _, below := range l.below {
		below.forgetOutdated()
	}
}
