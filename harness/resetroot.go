package harness

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/shm"
	"github.com/scratchkit/scratchkit/harness/internal/snapshot"
)

// rootDir returns the app's root as snapshots see it.
func (a *instance) rootDir() *snapshot.Dir {
	if a.dir == nil {
		a.dir = &snapshot.Dir{Path: a.app.Root(), Private: root.Private}
	}
	return a.dir
}

// hasStarted is false until the root has been filled for the first time.
func (a *instance) hasStarted() bool { return a.prover != nil }

// fillRoot calls fill with the app's variables in order. At the first start it then builds the policy.
func (a *instance) fillRoot(ctx context.Context, fill ...func(context.Context) error) error {
	if err := root.CheckPrivate(a.app.Root()); err != nil {
		return err
	}
	if a.hasStarted() {
		return errors.Join(shm.RemoveAll(a.app.Root()), runStages(ctx, fill...))
	}
	// The key of the snapshot needed the variables before the needs had answered, perhaps at another address.
	if slices.ContainsFunc(a.allNeeds(), func(need *instance) bool {
		return need.app.BaseURL() != need.spec.expectedURL(need.app.Ports())
	}) {
		fill = slices.Insert(fill, 0, a.buildEnv)
	}
	return runStages(ctx, append(fill, a.buildPolicy)...)
}

// furnishAnew gives the app the root that it has before its init.
func (a *instance) furnishAnew(ctx context.Context) error {
	empty := func(ctx context.Context) error {
		if !a.hasStarted() {
			return nil
		}
		if err := a.rootDir().Empty(); err != nil {
			return err
		}
		return a.box.RemakeHome(ctx)
	}
	return a.progress.classify(ctx, "root", explainFullDisk(a.fillRoot(ctx, empty, a.furnish), a), "")
}

// startAnew takes a stopped app to ready and proven, without a snapshot.
func (a *instance) startAnew(ctx context.Context) error {
	return runStages(ctx, a.furnishAnew, a.runInit, a.boot, a.prove)
}

// bootAgain starts a stopped app whose root is complete. So a job has nothing to do.
func (a *instance) bootAgain(ctx context.Context) error {
	if !a.spec.staysUp() {
		return nil
	}
	return runStages(ctx, a.boot, a.prove)
}

// restoreRoot gives the app the root that it has in a snapshot.
func (a *instance) restoreRoot(ctx context.Context, image *snapshot.Image) error {
	restore := func(ctx context.Context) error {
		return a.progress.step(ctx, "restore", func(s *step) error {
			s.waitFor("the copy of the snapshot")
			if err := a.rootDir().Restore(ctx, image, a.spec.Name); err != nil {
				return explainFullDisk(err, a)
			}
			return explainFullDisk(a.expandTemplates(ctx), a)
		})
	}
	return a.progress.classify(ctx, "root", a.fillRoot(ctx, restore, a.finishRoot), "")
}

// expandTemplates writes the templates over those of the run that made the snapshot.
func (a *instance) expandTemplates(ctx context.Context) error {
	for _, f := range a.spec.copies() {
		if f.key != "templates" {
			continue
		}
		if err := f.copy(ctx, a.box); err != nil {
			return err
		}
		if err := a.giveTemplate(f); err != nil {
			return err
		}
	}
	return nil
}

// giveTemplate gives the app's account each file of a template, and the directories on the way to it.
// Giving it the root would not do, because that enters no directory which the account has already.
func (a *instance) giveTemplate(f fixture) error {
	account := a.box.Spec.Account
	if account == nil {
		return nil
	}
	source, sourceErr := f.sourcePath(a.box)
	to, err := resolveInRoot(a.box, f.place)
	if err = errors.Join(sourceErr, err); err != nil {
		return err
	}
	for dir := to; fspath.Below(dir, a.app.Root()); dir = filepath.Dir(dir) {
		if err := account.Give(dir); err != nil {
			return err
		}
	}
	source = fspath.Resolve(source)
	return filepath.WalkDir(source, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return account.Give(to + path[len(source):])
	})
}
