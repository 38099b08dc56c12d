package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/leftfiles"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// Findings is what one Go package, or one command, has done. Its violations already have their advice.
type Findings struct {
	// Who names the package or the command in notices.
	Who        string
	Violations []guard.Violation
	// These are as in command.Result. Set Ignored only if the tests failed without a violation.
	Omitted, IgnoredCount int
	Noted, Ignored        []guard.Violation
	Looks                 []guard.Written
	Left                  Left
	// Withheld is what Cell.Withheld returns.
	Withheld []string
}

// A Report turns what tests did into events and an error.
type Report struct {
	box *Sandbox
	all Findings
}

// NewReport returns an empty report.
func (s *Sandbox) NewReport() *Report { return &Report{box: s} }

// Add adds the findings of one package or command to the report, and sends the notices about them.
func (r *Report) Add(f Findings) {
	all, progress := &r.all, r.box.Spec.Progress
	all.Violations, all.Noted = append(all.Violations, f.Violations...), append(all.Noted, f.Noted...)
	all.Omitted, all.IgnoredCount = all.Omitted+f.Omitted, all.IgnoredCount+f.IgnoredCount
	all.Looks = append(all.Looks, f.Looks...)
	all.Left.Home = append(all.Left.Home, f.Left.Home...)
	all.Left.Checkout = append(all.Left.Checkout, f.Left.Checkout...)

	const rule = "a program sees a test's variable only if its rule lists it in pass"
	for _, line := range f.Withheld {
		progress.Notice(fmt.Sprintf("in %s, %s; %s", f.Who, line, rule))
	}
	var lines []string
	for _, v := range f.Ignored {
		if v.Target = r.box.Relative(v.Target); !slices.Contains(lines, v.What()) {
			lines = append(lines, v.What())
		}
	}
	if len(lines) > 0 {
		progress.Hint(f.Who + " failed without a violation. What is under ignore stays refused, which may be the " +
			"cause:\n" + strings.Join(lines, "\n"))
	}
}

// Finish sends the events that summarize all findings. It returns an event.IsolationError if there was a violation.
func (r *Report) Finish() error {
	all, progress := &r.all, r.box.Spec.Progress
	inCheckout := slices.DeleteFunc(all.Left.Checkout, func(w guard.Written) bool {
		_, err := os.Lstat(w.Path)
		return err != nil // a later package has removed it
	})
	for i, w := range inCheckout {
		inCheckout[i].Path = r.box.Relative(w.Path)
	}
	for _, files := range [][]guard.Written{all.Looks, all.Left.Home, inCheckout} {
		for i, w := range files {
			files[i].File = r.box.Relative(w.File)
		}
	}
	progress.Refused(all.IgnoredCount, all.Looks)
	progress.Files(event.WroteHome, all.Left.Home)
	progress.Files(event.WroteCheckout, inCheckout)
	if r.box.Spec.Learn {
		progress.Emit(event.Event{Kind: event.Learned, Violations: all.Noted})
	}
	slices.SortStableFunc(all.Violations, func(a, b guard.Violation) int {
		return cmp.Compare(a.Class, b.Class) // "harmful" comes first
	})
	return event.Isolation(r.box.Spec.App, all.Violations, all.Omitted)
}

// Left is what tests wrote and did not remove.
type Left struct{ Home, Checkout []guard.Written }

// Left returns the written files that still exist. It lists a directory of the scratch home only if it lists nothing
// inside that directory. Call it before the cell is removed.
func (c *Cell) Left(written []guard.Written) (left Left) {
	written = slices.DeleteFunc(slices.Clone(written), func(w guard.Written) bool {
		_, err := os.Lstat(w.Path)
		return err != nil
	})
	parents := map[string]bool{}
	for _, w := range written {
		parents[filepath.Dir(w.Path)] = true
	}
	for _, cache := range c.Policy.HomeCaches {
		for dir := cache; fspath.Below(dir, c.Policy.ScratchHome); dir = filepath.Dir(dir) {
			parents[dir] = parents[dir] || fspath.Exists(cache)
		}
	}
	seen := map[string]bool{}
	for _, w := range written {
		inHome := fspath.Below(w.Path, c.Policy.ScratchHome)
		if seen[w.Path] || inHome && parents[w.Path] {
			continue
		}
		seen[w.Path] = true
		if inHome {
			w.Path = "~" + filepath.ToSlash(w.Path[len(c.Policy.ScratchHome):])
			left.Home = append(left.Home, w)
		} else {
			left.Checkout = append(left.Checkout, w)
		}
	}
	return left
}

// Relative makes an absolute path in the checkout relative to the repo. It returns any other path unchanged.
func (s *Sandbox) Relative(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	resolved := filepath.Join(fspath.Resolve(filepath.Dir(path)), filepath.Base(path))
	if rel, err := filepath.Rel(s.Spec.Repo, resolved); err == nil && fspath.Below(resolved, s.Checkout()) {
		return rel
	}
	return path
}

// A collector holds the violations of all commands of a sandbox.
type collector struct {
	mu sync.Mutex
	// ended holds the violations of the commands that have ended.
	ended violation.Set
	// announced holds each violation as it happened. If a violation cancels the start of its own command, that command
	// has no Result, and this is the only record.
	announced violation.Set
}

// announce is called as each violation happens.
func (s *Sandbox) announce(v guard.Violation) {
	s.violations.mu.Lock()
	first := v.Pending || s.violations.announced.Add(v)
	s.violations.mu.Unlock()
	if first {
		s.Spec.Progress.Emit(event.Event{Kind: event.Violated, Violation: s.Advise(v, s.Cell.Dir)})
	}
	if s.Spec.OnViolation != nil {
		s.Spec.OnViolation()
	}
}

// Record collects the violations of a command that has ended. Call it once for each command.
func (s *Sandbox) Record(result command.Result) {
	s.violations.mu.Lock()
	defer s.violations.mu.Unlock()
	s.violations.ended.Merge(result.Violations, result.Omitted)
}

// Violations returns every violation so far, with advice, and the number of blocked calls that are not listed.
// running holds the current results of the commands that have not been recorded yet.
func (s *Sandbox) Violations(running ...command.Result) (list []guard.Violation, omitted int) {
	all := s.violations.with(running)
	list = all.List()
	for i, v := range list {
		list[i] = s.Advise(v, s.Cell.Dir)
	}
	return list, all.Omitted()
}

func (c *collector) with(running []command.Result) *violation.Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := new(violation.Set)
	all.Merge(c.ended.List(), c.ended.Omitted())
	for _, result := range running {
		all.Merge(result.Violations, result.Omitted)
	}
	for _, v := range c.announced.List() {
		if !all.Has(v) && !all.Full() {
			all.Add(v)
		}
	}
	return all
}

// Author says who writes the files that a run leaves in the checkout. A file that the user made by hand must never
// become the property of a test, which could then delete it without a violation.
type Author int

const (
	// ByProject is for tests and apps. Any later run may change the files that they leave.
	ByProject Author = iota
	// ByCommand is for a command that the user typed. Only a later such command may change the files that it leaves.
	ByCommand
	// ByHand is for an interactive shell. The files that it leaves are the user's, and no later run may change them.
	ByHand
)

// leftCache names the cache that lists the files that runs have left in a checkout. No app can have this name, and no
// guarded program can write to that cache.
const leftCache = "left+files"

// leftLists names the file in leftCache for each author whose files are recorded.
var leftLists = map[Author]string{ByProject: "left.json", ByCommand: "left-by-commands.json"}

func (s *Sandbox) journal() leftfiles.Journal { return leftfiles.Journal(s.Private("created")) }

// startJournal makes the run's journal, and copies into it the list of files that earlier runs have left. A file that
// git now tracks is dropped from the list: it has become the user's, although it has not changed.
func (s *Sandbox) startJournal() error {
	if err := os.MkdirAll(string(s.journal()), 0o700); err != nil {
		return err
	}
	cache, list := s.Root.CachePath(s.Spec.Repo, root.Toolchains, leftCache), leftfiles.List{}
	for author, name := range leftLists {
		if author == ByProject || author == s.Spec.Author {
			left := leftfiles.Read(filepath.Join(cache, name))
			left.Prune(func(path string) bool { return !fspath.Within(path, s.Checkout()) || s.tracked(path) })
			maps.Copy(list, left)
		}
	}
	if len(list) == 0 {
		return nil
	}
	return list.Write(s.journal().Earlier())
}

// recordLeftFiles records what this run leaves in the checkout. Every command must have ended.
func (s *Sandbox) recordLeftFiles() {
	left := s.journal().Left()
	maps.DeleteFunc(left, func(path, _ string) bool { return !fspath.Within(path, s.Checkout()) })
	if len(left) == 0 || s.Spec.Author == ByHand {
		return
	}
	if err := s.addLeftFiles(left); err != nil {
		const effect = "the next run cannot change the files that this one left in the checkout: "
		s.Spec.Progress.Notice(effect + err.Error())
	}
}

func (s *Sandbox) addLeftFiles(left leftfiles.List) error {
	ctx := context.Background() // a run that was interrupted also leaves files
	cache, err := s.Spec.Base.OpenCache(ctx, s.Spec.Repo, root.Toolchains, leftCache)
	if err != nil {
		return err
	}
	defer cache.Close()
	unlock, err := cache.LockForWriting(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	file := filepath.Join(cache.Path, leftLists[s.Spec.Author])
	list := leftfiles.Read(file)
	list.Prune(func(string) bool { return false })
	maps.Copy(list, left)
	return list.Write(file)
}

// ReportNotPassed names those of the environment variables that tests asked for which the caller has and the sandbox
// lacks, since a test may have skipped for that reason.
func (s *Sandbox) ReportNotPassed(asked []string) {
	names := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(asked))), func(name string) bool {
		_, isSet := s.Vars.Lookup(name)
		// The toolkit's own variables are meant for this run, and not for a run that a test starts.
		return isSet || os.Getenv(name) == "" || strings.HasPrefix(name, "SCRATCH_")
	})
	if len(names) > 0 {
		s.Spec.Progress.Emit(event.Event{Kind: event.NotPassed, Names: names})
	}
}
