package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/display"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
)

// fillRoot gives the root the content of a snapshot or, without one, what it has before init. The order matters:
// templates use the variables, fixtures may put symlinks on the way to a home, and the policy needs the final paths.
func (a *App) fillRoot(ctx context.Context, image *snapshot.Image) error {
	if err := root.CheckPrivate(a.Box.Root.Path); err != nil {
		return err
	}
	var stages []func(context.Context) error
	if !a.hasPolicy && a.needAnsweredElsewhere() {
		stages = append(stages, func(ctx context.Context) error { return a.buildEnv(ctx, a.addresses(true)) })
	}
	stages = append(stages, a.beginData)
	if a.populated {
		stages = append(stages, func(context.Context) error { return shm.RemoveAll(a.Box.Root.Path) })
	}
	switch {
	case image != nil:
		stages = append(stages, func(ctx context.Context) error { return a.restore(ctx, image) })
	case a.populated:
		stages = append(stages, func(context.Context) error { return a.RootDir().Empty() }, a.Box.RemakeHome, a.copyAll)
	default:
		stages = append(stages, a.copyAll)
	}
	a.populated = true
	return run(ctx, append(stages, a.finishRoot, a.buildPolicy)...)
}

// needAnsweredElsewhere reports whether a need has another URL than was expected when the app got its variables.
func (a *App) needAnsweredElsewhere() bool {
	return slices.ContainsFunc(a.config.Peers(), func(peer plan.Info) bool {
		return peer.BaseURL != peer.ExpectedURL && slices.Contains(a.Info().NeedNames, peer.Name)
	})
}

// RootDir returns the app's root as snapshots see it.
func (a *App) RootDir() *snapshot.Dir {
	if a.snapshots == nil {
		a.snapshots = &snapshot.Dir{Path: a.Box.Root.Path, Private: root.Private}
		a.snapshots.HonoursAccessTimes = a.Plan.Software.Starts(a.Plan.Run) // true of the ready-made services
	}
	return a.snapshots
}

// ExplainFullDisk adds the remedy to an error that a full disk caused.
func (a *App) ExplainFullDisk(err error) error {
	if !snapshot.IsDiskFull(err) || event.ExitCode(err) != 1 {
		return err
	}
	if a.Box.Root.CheckRoom() != nil {
		return err // closing the root reports that memory was full
	}
	const format = "the disk that holds %s is full: %w; run `scratch sweep --all`, or set %s to a folder with more room"
	return fmt.Errorf(format, a.Box.Root.Base, err, a.Plan.Base.Setting())
}

// restore also expands the templates again, over those of the run that made the snapshot.
func (a *App) restore(ctx context.Context, image *snapshot.Image) error {
	return a.Progress.Step(ctx, "restore", func(s *event.Step) error {
		s.WaitFor("the copy of the snapshot")
		err := a.RootDir().Restore(ctx, image, a.Plan.Name)
		for _, c := range a.Plan.Copies {
			if err == nil && c.IsTemplate {
				err = cmp.Or(a.copy(ctx, c), a.giveTemplate(c))
			}
		}
		return a.ExplainFullDisk(err)
	})
}

func (a *App) copyAll(ctx context.Context) error {
	if len(a.Plan.Copies) == 0 {
		return nil
	}
	return a.Progress.Step(ctx, "copy", func(s *event.Step) error {
		for _, c := range a.Plan.Copies {
			s.WaitFor("the copy of " + c.Source)
			if err := a.copy(ctx, c); err != nil {
				return a.ExplainFullDisk(err)
			}
		}
		return nil
	})
}

// SourcePath returns the file or directory that a fixture or a template is copied from.
func (a *App) SourcePath(c plan.Copy) (string, error) {
	source, err := expand.Word(c.Source, a.Box.Vars.Lookup)
	if err == nil && source == "" {
		err = fmt.Errorf("%s expands to nothing", c.Source)
	}
	return fspath.Abs(a.Box.Spec.Repo, fspath.Tilde(source, fspath.Home())), err
}

// locate returns where a fixture or a template comes from, and where it goes.
func (a *App) locate(c plan.Copy) (source, to string, _ error) {
	source, err := a.SourcePath(c)
	to, placeErr := a.resolveInRoot(c.Place)
	if _, statErr := os.Lstat(filepath.Join(source, root.Private)); statErr == nil && to == a.Box.Root.Path {
		placeErr = fmt.Errorf("%s holds %s, the harness's own folder; remove that from it", source, root.Private)
	}
	return source, to, keyerr.At(errors.Join(err, placeErr), c.Key()...)
}

func (a *App) copy(ctx context.Context, c plan.Copy) error {
	source, to, err := a.locate(c)
	if err != nil {
		return err
	}
	var rewrite func(string) (string, error)
	if c.IsTemplate {
		rewrite = expander(a.Plan, a.Box.Vars.Lookup)
	}
	if err = tree.Copy(ctx, source, to, rewrite); errors.As(err, new(*tree.SourceError)) {
		return keyerr.At(err, c.Key()...)
	}
	return err
}

// expander returns the function that expands the text of an app's templates.
func expander(p *plan.App, lookup expand.Lookup) func(string) (string, error) {
	return func(text string) (string, error) {
		text, err := expand.Template(text, lookup, p.Literal)
		if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
			unknown.Advice += ", list it in literal to leave it as it is"
		}
		return text, err
	}
}

// giveTemplate gives the app's account each file of a template, and the directories on the way to it.
// Giving it the root would not do, because that enters no directory which the account has already.
func (a *App) giveTemplate(c plan.Copy) error {
	account := a.Box.Spec.Account
	if account == nil {
		return nil
	}
	source, to, err := a.locate(c)
	if err != nil {
		return err
	}
	for dir := to; fspath.Below(dir, a.Box.Root.Path); dir = filepath.Dir(dir) {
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

// ChangedTemplate names a file of a template that the stopped app's root no longer has as it was expanded, or returns
// "". Every start from a snapshot expands the templates again, and so would undo that change.
func (a *App) ChangedTemplate(ctx context.Context) (place string, err error) {
	templates := slices.DeleteFunc(slices.Clone(a.Plan.Copies), func(c plan.Copy) bool { return !c.IsTemplate })
	if len(templates) == 0 {
		return "", nil
	}
	rootPath := a.Box.Root.Path
	if err := root.CheckPrivate(rootPath); err != nil {
		return "", err
	}
	fresh, err := os.MkdirTemp(a.Box.Private(""), "templates")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, tree.Remove(fresh)) }()
	for _, c := range templates {
		source, to, err := a.locate(c)
		if err != nil {
			return "", err
		}
		to = fresh + to[len(rootPath):]
		if fspath.Resolve(to) != to {
			return c.Place, nil // an earlier template has a symlink on the way, which the root has lost
		}
		if err := tree.Copy(ctx, source, to, expander(a.Plan, a.Box.Vars.Lookup)); err != nil {
			return "", err
		}
	}
	err = filepath.Walk(fresh, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		inRoot := rootPath + path[len(fresh):]
		now, err := os.Lstat(inRoot)
		if err != nil || now.Mode() != info.Mode() || fspath.Digest(inRoot) != fspath.Digest(path) {
			place = path[len(fresh)+1:]
		}
		return nil
	})
	return place, err
}

// resolveInRoot returns the path of a place in the root. It fails if a symlink from a fixture leads out of the root.
func (a *App) resolveInRoot(place string) (string, error) {
	route := fspath.Follow(fspath.Abs(a.Box.Root.Path, place))
	switch {
	case route.Loop:
		return "", fmt.Errorf("%s leads into a loop of links", place)
	case !fspath.Within(route.Path, a.Box.Root.Path) || fspath.Within(route.Path, a.Box.Private("")):
		const problem = "outside the app's part of the root; remove the link or choose another place"
		return "", fmt.Errorf("%s leads through a link to %s, %s", place, route.Path, problem)
	}
	return route.Path, nil
}

// finishRoot makes the named homes and the working directory, and gives the root to the app's account.
func (a *App) finishRoot(context.Context) error {
	if err := a.makeHomes(); err != nil {
		return err
	}
	if err := a.makeDirInRoot(); err != nil {
		return err
	}
	// The marker stays the caller's. The account gets the logs, because a write to /dev/stdout opens them again.
	box := a.Box
	return box.Spec.Account.Give(a.Info().BuildDir(), box.Private(logFile), box.Private(probeLogFile), box.Root.Path)
}

// makeDirInRoot makes the working directory of an app that runs in its root, and has the sandbox use it.
func (a *App) makeDirInRoot() error {
	if !a.Plan.RunsInRoot() {
		return nil
	}
	dir, err := expand.Word(a.Plan.Dir, a.Box.Vars.Lookup)
	if err == nil {
		dir, err = a.resolveInRoot(dir)
	}
	if err != nil {
		return keyerr.At(err, "dir")
	}
	if a.Box.Dir != dir { // during a reset, others may be reading it
		a.Box.Dir = dir
	}
	return os.MkdirAll(dir, 0o755)
}

// buildPolicy does nothing after the first time. It also starts the app's display, which is under the same guard and
// must be there for the app's first command.
func (a *App) buildPolicy(ctx context.Context) error {
	if a.hasPolicy {
		return nil
	}
	executables, err := a.executables()
	if err != nil {
		return err
	}
	add := sandbox.Additions{Own: a.homePaths(plan.Shared), Given: a.homePaths(plan.Given), Executables: executables}
	if err := a.Box.BuildPolicy(add); err != nil {
		return err
	}
	a.hasPolicy = true
	p, self := &a.Box.Cell.Policy, a.Info()
	p.Ports, p.PeerTags = slices.Sorted(maps.Values(self.Ports)), []uint64{self.Tag}
	redirectFixedPorts(p, self)
	peers := slices.DeleteFunc(a.config.Peers(), func(peer plan.Info) bool { return peer.Name == self.Name })
	OpenStack(p, a.Plan, peers)
	isKnown := a.predecessor != nil && a.predecessor.Box.Cell.Status.Level == a.Box.Cell.Status.Level
	if a.Plan.Kind != plan.Group && !isKnown { // a group runs nothing, so nothing is proven about it
		a.Progress.Emit(event.Event{Kind: event.Guarded, Guard: a.Box.Cell.Status, Exceptions: a.Box.Exceptions})
	}
	return a.desktop.start(ctx, a)
}

// OpenStack lets the commands of an app, or of one of its suites, reach some apps of its stack and use its display.
func OpenStack(p *decision.Policy, of *plan.App, peers []plan.Info) {
	for _, peer := range peers {
		p.Peers = slices.AppendSeq(p.Peers, maps.Values(peer.Ports))
		p.PeerRoots, p.PeerTags = append(p.PeerRoots, peer.Root), append(p.PeerTags, peer.Tag)
		redirectFixedPorts(p, peer)
	}
	if of.Display {
		p.Probes = append(slices.Clone(p.Probes), display.Probes())
	}
}

// redirectFixedPorts makes the fixed ports of an app lead to its leased ports, unless it has leased those very ports.
func redirectFixedPorts(p *decision.Policy, to plan.Info) {
	redirects := maps.Clone(to.Fixed) // a new map, because copies of a policy share the old one
	maps.DeleteFunc(redirects, func(fixed, leased int) bool { return fixed == leased })
	if len(redirects) > 0 {
		maps.Copy(redirects, p.Redirects)
		p.Redirects = redirects
	}
}

// loginDir, in the private directory of the root, holds the files of a login. So they are in no snapshot or artifact.
const loginDir = "login"

// writeLoginFiles runs while the app has no process.
func (a *App) writeLoginFiles(context.Context) error {
	if a.Plan.Login == nil {
		return nil
	}
	return a.writeLogin(a.Plan.Login.Files)
}

func (a *App) writeLogin(files map[string]string) error {
	dir, lookup := a.Box.Private(loginDir), a.Plan.EarlyLookup(a.Info())
	if err := cmp.Or(a.removeFromRoot(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	for name, text := range files {
		text, err := expand.Word(strings.ReplaceAll(text, "$LOGIN", expand.Quote(dir)), lookup)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return a.Box.Spec.Account.Give(dir)
}
