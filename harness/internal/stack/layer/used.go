package layer

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
)

// usedFiles gathers what the guard sees commands use while a snapshot is made. The key has only the files that the
// commands name, and so lacks a Makefile or an imported module.
type usedFiles struct {
	began time.Time
	mu    sync.Mutex
	// opened is as command.Result.Touched, and users as snapshot.Used.By.
	opened map[string]bool
	users  map[string][]string
}

// record records the commands that some apps start, until stop is called. A layer below may do the same for its
// apps meanwhile.
func record(apps []*app.App) (u *usedFiles, stop func()) {
	u = &usedFiles{began: time.Now(), opened: map[string]bool{}, users: map[string][]string{}}
	before := make([]app.Recorder, len(apps))
	for i, a := range apps {
		before[i] = a.SetRecorder(u.add)
	}
	return u, func() {
		for i, a := range apps {
			a.SetRecorder(before[i])
		}
	}
}

// add is an app.Recorder.
func (u *usedFiles) add(user string, result command.Result) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for path, opened := range result.Touched {
		u.opened[path] = u.opened[path] || opened
		if !slices.Contains(u.users[path], user) {
			u.users[path] = append(u.users[path], user)
		}
	}
}

// describe returns what the layer's data depends on, or else why that cannot be known.
func (u *usedFiles) describe(l *Layer) (all []snapshot.Used, whyNot string) {
	if len(u.opened) > app.MaxUsedFiles {
		return nil, "its commands use too many files to check them at each start"
	}
	places := app.NewPlaces(l.Owner, l.Apps...)
	for _, below := range l.below {
		all = append(all, below.image.Used()...)
	}
	for _, path := range slices.Sorted(maps.Keys(u.opened)) {
		if !places.IsInput(path, u.opened[path]) {
			continue
		}
		switch used, changed, unknown := places.Read(path, u.opened[path], u.began); {
		case unknown != "":
			return nil, unknown + " changed during the start"
		case !changed, fspath.IsDir(path): // a file is the commands' own output, but its directory may get more inputs
			used.By = u.users[path]
			all = append(all, used)
		}
	}
	return all, ""
}

// jobOutput returns snapshot.Origin.JobOutput, by which a live stack knows which job must follow another's rerun.
func (u *usedFiles) jobOutput(l *Layer) map[string]map[string]bool {
	byApp := map[string]map[string]bool{}
	for _, a := range l.Apps {
		name, roots, opened := a.Plan.Name, a.JobRoots(), map[string]bool{}
		if below := Of(l.below, a); below != nil {
			opened = below.image.JobOutput(name)
		}
		for path, users := range u.users {
			if fspath.WithinAny(path, roots) && slices.Contains(users, name) {
				opened[path] = u.opened[path]
			}
		}
		byApp[name] = opened
	}
	return byApp
}
