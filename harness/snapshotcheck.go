package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// whyNotStop says why the layer's apps, which are ready, should not be stopped for a snapshot, or returns "".
func (l *layer) whyNotStop(ctx context.Context) (string, error) {
	if a := l.lacksInputs(); a != nil {
		const format = "this guard level cannot record which files %s reads; list them in its snapshot.inputs"
		return fmt.Sprintf(format, a.spec.Name), nil
	}
	for _, a := range l.apps {
		if a.spec.Kind != Job && len(a.spec.Init) == 0 {
			continue
		}
		for _, need := range a.allNeeds() {
			if need.keepsNoFiles() {
				const format = "%s keeps no files, and so would lose what %s has given it"
				return fmt.Sprintf(format, need.spec.Name, a.spec.Name), nil
			}
		}
	}
	if changed, err := l.changedSinceKey(ctx); err != nil {
		return "", err
	} else if changed != "" {
		return changed + " changed during the start", nil
	}
	if i := slices.IndexFunc(l.below, func(below *layer) bool { return below.image == nil }); i >= 0 {
		return l.below[i].owner.spec.Name + " has none", nil // so nothing is known of the files that it used
	}
	return "", nil
}

// lacksInputs returns an app of the layer whose data depends on files that are neither recorded nor listed, or nil.
func (l *layer) lacksInputs() *instance {
	for _, a := range l.apps {
		status, _ := a.box.Level() // the start reports an error
		s := a.spec
		if status.Can().RecordFiles && status.Can().SeeAllCalls || s.Snapshot != nil && len(s.Snapshot.Inputs) > 0 {
			continue
		}
		// A server of the user's own asks for a snapshot because of what it writes as it boots.
		if s.runsOwnSetup() || s.Snapshot != nil && s.staysUp() && len(s.Software.Programs) == 0 {
			return a
		}
	}
	return nil
}

// runsOwnSetup reports whether the app is a job, or has an init command that did not come with its software.
func (s Spec) runsOwnSetup() bool {
	return s.Kind == Job || slices.ContainsFunc(s.Init, func(words []string) bool {
		// By now the first word is the program's path, and arguments may have been added.
		return !slices.ContainsFunc(s.Software.Commands, func(known []string) bool {
			return len(known) > 1 && len(words) >= len(known) && slices.Equal(known[1:], words[1:len(known)])
		})
	})
}

// keepsNoFiles reports whether a running app has no file in its root, and will write none when it is stopped.
// What its scratch home had before the boot does not count, as the harness puts files there.
func (a *instance) keepsNoFiles() bool {
	p := a.health.current()
	if p == nil || !a.spec.stopsByKill() {
		return false
	}
	return filepath.Walk(a.app.Root(), func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
			return err
		case path == a.box.Private(""):
			return fs.SkipDir
		case info.Mode().IsRegular() && (!fspath.Within(path, a.box.Home()) || info.ModTime().After(p.began)):
			return fs.ErrExist
		}
		return nil
	}) == nil
}

// crashSignals also count in an exit code: a shell exits with 128 plus the signal that ended its command.
var crashSignals = []syscall.Signal{
	syscall.SIGILL, syscall.SIGTRAP, syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGKILL, syscall.SIGSEGV,
}

// checkStoppedWell fails for an app that had to be killed or that crashed, and so may not have written its data.
func (a *instance) checkStoppedWell(took time.Duration, result command.Result) error {
	sent, _ := command.ParseSignal(a.spec.StopSignal) // Check has passed
	signal := result.Signal
	if inCode := syscall.Signal(result.Code - 128); slices.Contains(crashSignals, inCode) {
		signal = inCode
	}
	var what, advice string
	switch grace := a.spec.stopGrace(); {
	case a.spec.stopsByKill():
		return nil
	case took >= grace:
		what, advice = fmt.Sprintf("did not stop within %v", grace), "raise stop.grace, or set"
	case signal != 0 && signal != sent:
		what, advice = fmt.Sprintf("died of signal %d (%v) while it stopped", int(signal), signal), "set"
	default:
		return nil
	}
	const format = "it %s, so its files may be incomplete; " +
		"%s stop.signal to one that ends it: KILL if its files are always complete"
	return &AppError{App: a.spec.Name, Step: "snapshot", Err: fmt.Errorf(format, what, advice)}
}

// changedTemplate names a file of a template that the stopped app's root no longer has as it was expanded, or returns
// "". Every start from a snapshot expands it again, and so would undo that change.
func (a *instance) changedTemplate(ctx context.Context) (place string, err error) {
	if len(a.spec.Templates) == 0 {
		return "", nil
	}
	if err := root.CheckPrivate(a.app.Root()); err != nil {
		return "", err
	}
	fresh, err := os.MkdirTemp(a.box.Private(""), "templates")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, tree.Remove(fresh)) }()
	for _, f := range a.spec.copies() {
		if f.key != "templates" {
			continue
		}
		source, sourceErr := f.sourcePath(a.box)
		to, err := resolveInRoot(a.box, f.place)
		if err = errors.Join(sourceErr, err); err != nil {
			return "", err
		}
		to = fresh + to[len(a.app.Root()):]
		if fspath.Resolve(to) != to {
			return f.place, nil // an earlier template has a link on the way, which the root has lost
		}
		if err := tree.Copy(ctx, source, to, f.expander(a.box.Vars.Lookup)); err != nil {
			return "", err
		}
	}
	err = filepath.Walk(fresh, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		inRoot := a.app.Root() + path[len(fresh):]
		now, err := os.Lstat(inRoot)
		if err != nil || now.Mode() != info.Mode() || fspath.Digest(inRoot) != fspath.Digest(path) {
			place = path[len(fresh)+1:]
		}
		return nil
	})
	return place, err
}
