package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
)

// Advise adds two things to a violation: advice on how to avoid it, and the settings that keep it from failing the next
// run. cell is the directory of the cell in which the violation happened.
func (s *Sandbox) Advise(v guard.Violation, cell string) (advised guard.Violation) {
	defer func() { advised = masked(advised) }()
	v.App, v.Suite = s.Spec.App, s.Spec.Progress.Suite
	if v.Reason == guard.ReasonUnfollowed { // no setting fixes it, and the back end has given advice
		v.File = s.Relative(v.File)
		return v
	}
	v = s.inputs.Advise(s.policyOf(cell), v)
	if !s.Spec.Test {
		return v
	}
	v.File = s.Relative(v.File)
	// The root and the cell have other names in the next run, so a fix must reach them through variables.
	withVariables := strings.NewReplacer(
		expand.Quote(filepath.Join(cell, HomeDir)), "${HOME}",
		expand.Quote(cell), "${TMPDIR}/..",
		expand.Quote(s.Root.Path), "${TMPDIR}/../..",
	).Replace
	v.Fix = policy.MapStrings(v.Fix, withVariables)
	if v.Fix.Program != nil {
		v.Fix.Program.Pins = s.inventory.SpellPins(*v.Fix.Program)
	}
	return v
}

// masked removes the values of `pass` from a violation. In the violation's fix they become references to their
// environment variables, so that the fix still works.
func masked(v guard.Violation) guard.Violation {
	v.Target, v.Advice, v.Case = mask.Text(v.Target), mask.Text(v.Advice), mask.Text(v.Case)
	v.Args, v.Fix = policy.MapStrings(v.Args, mask.Text), policy.MapStrings(v.Fix, mask.Setting)
	return v
}

// policyOf returns the policy of the sandbox, with a cell among its own directories.
func (s *Sandbox) policyOf(cell string) *decision.Policy {
	p := s.Cell.Policy
	p.Own = append([]string{cell}, p.Own...)
	return &p
}

// tracked reports whether a pattern covers a path in git's index, even a path that is missing from the disk. It also
// reports true if git fails, because a path that might be tracked must not become writable.
func (s *Sandbox) tracked(pattern string) bool {
	checkout := fspath.Upward(filepath.Dir(pattern), ".git")
	if checkout == "" {
		return false
	}
	paths, err := s.indexOf(checkout)
	if err != nil {
		return true
	}
	start, _, _ := strings.Cut(fspath.Key(pattern), "*")
	i, _ := slices.BinarySearch(paths, start)
	for ; i < len(paths) && strings.HasPrefix(paths[i], start); i++ {
		if fspath.CoveredByAny(paths[i], []string{pattern}) {
			return true
		}
	}
	return false
}

// indexOf returns the sorted keys of the paths in git's index. It runs git once for each checkout, and only after a
// violation or if an earlier run has left a file.
func (s *Sandbox) indexOf(checkout string) ([]string, error) {
	read := sync.OnceValues(func() ([]string, error) { return readIndex(s.Spec.Runner, checkout) })
	first, _ := s.indexes.LoadOrStore(checkout, read)
	return first.(func() ([]string, error))()
}

func readIndex(runner command.Runner, checkout string) (paths []string, _ error) {
	hasIndex := func(dir string) bool { return fspath.Exists(filepath.Join(dir, "index")) }
	if !slices.ContainsFunc(fspath.GitDirs(checkout), hasIndex) {
		return nil, nil
	}
	// The context is new, because an interrupted run also gives advice.
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	out, err := command.Output(ctx, runner, command.Cmd{
		// With --git-dir, git also reads a checkout that another user owns, as is usual in a container.
		Args: []string{"git", "--git-dir=.git", "--work-tree=.", "-c", "core.fsmonitor=false", "ls-files", "-z"},
		Dir:  checkout,
		Env:  []string{"PATH=" + os.Getenv("PATH"), "SystemRoot=" + os.Getenv("SystemRoot")},
	})
	const outputLimit = 16 << 20 // command.Output drops the rest
	if len(out) >= outputLimit {
		return nil, errors.New("git's index is too long")
	}
	for name := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		paths = append(paths, fspath.Key(filepath.Join(checkout, name)))
	}
	slices.Sort(paths)
	return paths, err
}
