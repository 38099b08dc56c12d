package safetest

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// Each guarded tree has a cell in the root, with these folders. The names are
// short because tests make Unix sockets below them.
const (
	cellHome    = "home"
	cellFixture = "t"
	cellRuntime = "xdg"
	modelCell   = "model"
)

// plan is all that a guarded tree needs. It is made once, for a model cell,
// so that every fault in the spec shows before any test runs.
type plan struct {
	Root, Cell string
	Status     guard.Status
	Policy     guard.Policy
	// Shims names the programs that tests find on PATH.
	Shims []string

	// The rest is for Go.
	Repo    string
	Modules []module
	Leases  []string
	// Widened is set if the spec names files beyond the module.
	Widened                bool
	KeepPassed, KeepFailed bool
}

// groundwork is what a runner adds to the spec.
type groundwork struct {
	sources, readable, path []string
	vars                    func(fixture string) map[string]string
}

func (r *run) makePlan(ctx context.Context, g groundwork) (environ.Vars, error) {
	cell := filepath.Join(r.root.Path, modelCell)
	home, fixture := filepath.Join(cell, cellHome), filepath.Join(cell, cellFixture)
	vars, err := environ.Scratch(home, fixture, nil)
	if err != nil {
		return nil, r.setupError("root", err)
	}
	kit, err := toolchain.Resolve(ctx, toolchain.Request{
		Names: r.Toolchains, Repo: r.Repo, Dir: r.Repo, Home: home, Tmp: fixture,
		Cache: filepath.Join(vars["XDG_CACHE_HOME"], "toolchains"), Test: true, Runner: r.Runner,
	})
	if err != nil {
		return nil, r.setupError("toolchains", err)
	}
	vars["SCRATCH_ROOT"], vars["SCRATCH_BASE"], vars["SCRATCH_REPO"] = fixture, fixture, r.Repo
	if g.vars != nil {
		for name, value := range g.vars(fixture) {
			vars[name] = value
		}
	}
	kit.Path = append(kit.Path, g.path...)
	faults := []error{vars.Finish(kit, r.Pass, r.Env)}

	sources, err := r.sources()
	rules, programs, ruleFaults := r.rules(vars)
	r.inputs = policy.Inputs{
		Test: true, Repo: r.Repo, Own: []string{fixture}, Sources: slices.Concat(g.sources, sources), Programs: programs, Ordinary: g.readable,
		Allow: r.Allow, Ignore: r.Ignore, Vars: vars, Kit: kit, Toolchains: r.Toolchains,
	}
	p, exceptions, policyFaults := r.inputs.Build()
	if err := errors.Join(append(faults, err, ruleFaults, policyFaults)...); err != nil {
		return nil, r.configErrors(err)
	}
	// Allow comes first in each list.
	p.Watch = slices.Concat(p.Sources, p.Grant.Read[:len(r.Allow.Read)], p.Grant.Write[:len(r.Allow.Write)])
	p.Grant.Write = append(p.Grant.Write, home, filepath.Join(cell, cellRuntime))
	p.Programs = rules
	r.plan = plan{Root: r.root.Path, Cell: cell, Status: r.status, Policy: *p, Repo: r.Repo, Shims: shimNames(rules, vars["PATH"], r.Repo)}
	if err := r.plan.addShims(vars); err != nil {
		return nil, r.setupError("root", err)
	}
	r.tell(harness.Event{Kind: harness.Guarded, Guard: r.status, Exceptions: exceptions})
	return vars, nil
}

func (r *run) sources() (dirs []string, err error) {
	caller, homes := environ.Caller(), fspath.RealHomes()
	for i, entry := range r.Sources {
		dir, failed := expand.Word(entry, caller.Lookup)
		if failed == nil && dir == "" {
			failed = errors.New("the entry expands to nothing")
		}
		dir = fspath.Abs(r.Repo, fspath.Tilde(dir, fspath.Home()))
		switch {
		case failed != nil:
		case slices.Contains(homes, fspath.Resolve(dir)):
			failed = fmt.Errorf("%s is the real home; name the folders in it that tests read", fspath.Resolve(dir))
		case !fspath.Exists(dir):
			// Tests may skip without a sibling checkout.
			r.notice("sources: " + filepath.Clean(dir) + " does not exist")
		}
		dirs, err = append(dirs, dir), errors.Join(err, keyerr.At(failed, "sources", strconv.Itoa(i)))
	}
	return dirs, err
}

// newCell makes a cell like the model, and gives the plan for it.
func (p plan) newCell() (plan, error) {
	model := p.Cell
	for n := int64(os.Getpid() % (36 * 36)); ; n++ {
		p.Cell = filepath.Join(p.Root, "_"+strconv.FormatInt(n, 36))
		if err := os.Mkdir(p.Cell, 0o700); err == nil {
			break
		} else if !errors.Is(err, os.ErrExist) {
			return p, err
		}
	}
	for _, dir := range []string{cellHome, cellFixture, cellRuntime} {
		to := filepath.Join(p.Cell, dir)
		if err := errors.Join(os.Mkdir(to, 0o700), os.CopyFS(to, os.DirFS(filepath.Join(model, dir)))); err != nil {
			return p, err
		}
	}
	move := func(text string) string { return strings.ReplaceAll(text, model, p.Cell) }
	q := &p.Policy
	q.Shims, q.Programs = move(q.Shims), slices.Clone(q.Programs)
	lists := []*[]string{&q.Own, &q.Env, &q.Path, &q.Hidden, &q.Watch}
	for _, r := range []*guard.Rules{&q.Grant, &q.Ignore} {
		lists = append(lists, &r.Read, &r.Write, &r.Connect, &r.Bind)
	}
	for i := range q.Programs {
		lists = append(lists, &q.Programs[i].Run)
	}
	for _, list := range lists {
		moved := make([]string, len(*list))
		for i, text := range *list {
			moved[i] = move(text)
		}
		*list = moved
	}
	return p, nil
}

func save(file string, value any) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(f).Encode(value), f.Close())
}

func load(file string, value any) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := gob.NewDecoder(f).Decode(value); err != nil {
		return fmt.Errorf("read %s: %w", file, err)
	}
	return nil
}
