package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Findings is what one Go package, or one command, has done. Its violations have their advice.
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

// Add takes the findings of one package or command, and sends the notices about it.
func (r *Report) Add(f Findings) {
	all, progress := &r.all, r.box.Spec.Progress
	all.Violations, all.Noted = append(all.Violations, f.Violations...), append(all.Noted, f.Noted...)
	all.Omitted, all.IgnoredCount = all.Omitted+f.Omitted, all.IgnoredCount+f.IgnoredCount
	all.Looks = append(all.Looks, f.Looks...)
	all.Left.Home, all.Left.Checkout = append(all.Left.Home, f.Left.Home...), append(all.Left.Checkout, f.Left.Checkout...)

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

// Finish sends the lists of all that was added, and returns an event.IsolationError if there was a violation.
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

// Left picks from what the guard saw written those files that still exist. It names a folder in the scratch home only
// if it names nothing in that folder. Call it before the cell is removed.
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

// Relative returns an absolute path from the repo if it lies in the checkout, and any other path as it is.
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
