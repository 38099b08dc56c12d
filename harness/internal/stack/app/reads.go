package app

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/leftfiles"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
)

// MaxUsedFiles is below the number at which the guard stops recording.
const MaxUsedFiles = 60_000

// A Recorder takes the result of a command whose use of files the guard has recorded. user is as in snapshot.Used.By.
type Recorder func(user string, result command.Result)

// SetRecorder replaces the app's recorder, which may be nil, and returns the one that it had.
func (a *App) SetRecorder(r Recorder) (before Recorder) {
	before, a.recorder = a.recorder, r
	return before
}

// initUser stands for an app's init commands in snapshot.Used.By. The app's name stands for its other commands.
func (a *App) initUser() string { return a.Plan.Name + " init" }

// RecordsFiles reports whether the app's guard level can record every file that its commands use.
func (a *App) RecordsFiles() bool {
	status, _ := a.Box.Level() // the preflight has reported any error
	return status.Can().RecordFiles && status.Can().SeeAllCalls
}

const everywhere = string(filepath.Separator)

// watch asks the guard to record the files in a directory that a command uses.
func watch(cmd *command.Cmd, dir string) {
	policy := *cmd.Policy
	policy.Watch = append(slices.Clone(policy.Watch), dir)
	cmd.Policy = &policy
}

// noteUse takes the result of a command that has ended.
func (a *App) noteUse(result command.Result) {
	user, of := a.Plan.Name, a.program
	if a.State() == Built || a.hasNewData && a.Plan.Run.OfSoftware { // init, or a service's seed
		user, of = a.initUser(), a.data
	}
	if a.recorder != nil {
		a.recorder(user, result)
	}
	of.add(a, result.Touched)
}

// Places sorts the paths that the commands of some apps have used.
type Places struct {
	Checkout string
	// projects are the checkouts, the homes and what allow.read names. They count even in a directory of the system.
	projects []string
	// roots are the stack's roots, and caches what the harness and the toolchains keep for themselves.
	roots, caches []string
	// writable are the patterns of what the user lets the commands write.
	writable []string
}

// NewPlaces takes apps that have their policies, and the one that gives the checkout.
func NewPlaces(owner *App, apps ...*App) Places {
	p := Places{projects: fspath.RealHomes(), Checkout: owner.Box.Checkout()}
	for _, peer := range owner.config.Peers() {
		p.roots = append(p.roots, peer.Root)
	}
	for _, a := range apps {
		policy, homes := &a.Box.Cell.Policy, a.OutsideHomes()
		p.projects = slices.Concat(p.projects, policy.Sources, policy.Allow.Read, homes)
		p.writable = slices.Concat(p.writable, policy.Allow.Write, policy.Allow.Create, homes)
		p.caches = slices.Concat(p.caches, policy.Grant.Write, policy.Own)
	}
	p.caches = slices.DeleteFunc(p.caches, p.IsWritable)
	return p
}

// IsWritable reports whether the user lets the commands write a path.
func (p Places) IsWritable(path string) bool { return fspath.CoveredByAny(path, p.writable) }

// volatileDirs describe the running machine, and hold no file of the user's.
var volatileDirs = []string{"/proc", "/sys", "/dev"}

// IsInput reports whether the commands' work depends on a path. Of the installed system, only programs and symlinks
// count.
func (p Places) IsInput(path string, opened bool) bool {
	switch {
	case fspath.WithinAny(path, p.roots), fspath.AboveAny(path, p.roots) && !fspath.Within(path, p.Checkout):
		return false // every run makes new names above the roots
	case fspath.CoveredByAny(path, p.caches):
		return false
	case fspath.Within(path, p.Checkout):
		return true
	case fspath.WithinAny(path, volatileDirs):
		return false
	case !syspaths.Readable(path), fspath.Within(path, "/usr/src"), fspath.CoveredByAny(path, p.projects):
		return true
	}
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	return info.Mode().Type() == fs.ModeSymlink || opened && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// Read describes an input that a command has used since a moment. Unless the commands may write it, unknown names what
// has changed since then, so that nobody can tell what the command saw.
func (p Places) Read(path string, opened bool, since time.Time) (used snapshot.Used, changed bool, unknown string) {
	used, changed = snapshot.ReadUsed(path, opened, since)
	switch {
	case p.IsWritable(path):
	case changed:
		unknown = path
	case opened && fspath.Within(path, p.Checkout) && snapshot.MayHaveVanished(path, since):
		unknown = filepath.Dir(path)
	}
	return used, changed, unknown
}

// A basis is what the data, or the process, of an app in a live stack has come from. Other apps have a nil basis.
type basis struct {
	// settings has the settings, the variables and the content of the files that the settings name.
	settings snapshot.Key
	began    time.Time
	// seen is as command.Result.Touched. used describes those of its paths that are inputs.
	seen map[string]bool
	used []snapshot.Used
	// outdated names a file that had changed already when it was first looked at here.
	outdated string
	// booted is set once the app is ready.
	booted bool
	// A process also has a working directory, and the result of templateFiles.
	dir       fs.FileInfo
	templates []string
}

func newBasis(settings snapshot.Key) *basis {
	return &basis{settings: settings, began: time.Now(), seen: map[string]bool{}}
}

// add describes the paths that an app's commands have used for the first time.
func (b *basis) add(a *App, touched map[string]bool) {
	if b == nil || len(touched) == 0 {
		return
	}
	if len(touched) > MaxUsedFiles {
		b.outdated = "one of the very many files that it reads"
		return
	}
	places, created := NewPlaces(a, a), leftfiles.Journal(a.Box.Cell.Policy.CreatedRecords)
	jobRoots, isService := a.JobRoots(), b == a.program && a.Plan.Run.OfSoftware
	for path, opened := range touched {
		if wasOpened, seen := b.seen[path]; seen && (wasOpened || !opened) {
			continue
		}
		b.seen[path] = opened
		// What the app may write is its data. But the checkout holds its code, even where it may write there.
		isData := places.IsWritable(path) && !fspath.Within(path, places.Checkout)
		if isData || !places.IsInput(path, opened) && !fspath.WithinAny(path, jobRoots) {
			continue
		}
		// A service counts only for its config files. Some runtimes also list the working directory.
		if isService && (!fspath.Within(path, places.Checkout) || path == a.Box.Dir) {
			continue
		}
		switch used, changed, unknown := places.Read(path, opened, b.began); {
		case !changed && unknown == "":
			b.used = append(b.used, used)
		case created.Has(path), unknown == "" && !b.booted: // the app's own output
		case unknown != "":
			b.outdated = unknown
		default:
			b.outdated = path
		}
	}
}

// JobRoots returns the roots of the jobs that the app needs. Those hold the jobs' output, which a rerun may change.
func (a *App) JobRoots() (roots []string) {
	needs := a.Plan.Stack()
	for _, peer := range a.config.Peers() {
		isJob := func(p *plan.App) bool { return p.Name == peer.Name && p.Kind == plan.Job }
		if peer.Name != a.Plan.Name && slices.ContainsFunc(needs, isJob) {
			roots = append(roots, peer.Root)
		}
	}
	return roots
}

// inherit takes the files that one user has used for a snapshot, which is up to date.
func (b *basis) inherit(image *snapshot.Image, user string) {
	if b == nil {
		return
	}
	for _, used := range image.Used() {
		if len(used.By) == 0 || slices.Contains(used.By, user) {
			b.seen[used.Path], b.used = used.Opened, append(b.used, used)
		}
	}
}
