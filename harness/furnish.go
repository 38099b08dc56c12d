package harness

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// furnish makes the root ready for the app's first process.
func (a *instance) furnish(ctx context.Context) error {
	for _, part := range []func() error{
		func() error { return a.locateHomes(ctx) },
		a.serveControl,
		func() error { return a.buildEnvironment(ctx) },
		func() error { return a.copyFixtures(ctx) },
		a.makeHomes,
		a.chooseDir,
		a.handOver,
		a.buildPolicy,
	} {
		if err := part(); err != nil {
			return a.typed(ctx, "root", err, new(string))
		}
	}
	return nil
}

func (a *instance) buildEnvironment(ctx context.Context) (err error) {
	request := toolchain.Request{
		Names: a.spec.Toolchains, Repo: a.repo, Account: a.account.user(), Runner: a.spec.Runner,
		Home: filepath.Join(a.root.Path, homeFolder), Tmp: filepath.Join(a.root.Path, tmpFolder),
	}
	if request.Dir, err = a.outerDir(); err != nil {
		return err
	}
	if a.vars, err = environ.Scratch(request.Home, request.Tmp, request.Account); err != nil {
		return err
	}
	if err := os.MkdirAll(a.private("build"), 0o700); err != nil {
		return err
	}
	own, _ := a.spec.variables(a.facts()) // Check has passed
	maps.Copy(a.vars, own)

	if len(request.Names) > 0 {
		cache, err := a.openCache(ctx, root.Toolchains, a.spec.Name)
		if err != nil {
			return err
		}
		request.Cache = cache.Path
	}
	if a.inputs.Kit, err = toolchain.Resolve(ctx, request); err != nil {
		return err
	}
	if request.Cache != "" {
		if err := a.account.give(request.Cache); err != nil {
			return err
		}
	}
	a.guarded.Dir = request.Dir
	return a.vars.Finish(a.inputs.Kit, a.spec.Pass, a.spec.Env)
}

// chooseDir makes the app's working folder, if that is in the root.
func (a *instance) chooseDir() error {
	if !a.spec.inRootDir() {
		return nil
	}
	dir, err := expand.Word(a.spec.Dir, a.vars.Lookup)
	if err == nil {
		a.guarded.Dir, err = a.inRoot(dir)
	}
	if err != nil {
		return keyerr.At(err, "dir")
	}
	return os.MkdirAll(a.guarded.Dir, 0o755)
}

// handOver gives the root to the app's account. The marker stays the caller's,
// and the logs go too, as a write to /dev/stdout opens them again.
func (a *instance) handOver() error {
	return a.account.give(a.private("build"), a.private("log"), a.private("probe.log"), a.root.Path)
}

func (a *instance) buildPolicy() error {
	// It starts up while the level is being tried.
	a.runner = a.standBy(command.Cmd{Dir: a.guarded.Dir, Env: a.vars.List(), Stdout: a.log.File, Stderr: a.log.File, Hold: a.root.Hold})
	programs, err := a.programs()
	if err != nil {
		return err
	}
	a.inputs = policy.Inputs{
		Repo: a.repo, Own: append(a.homesOf(inShared), a.root.Path), Given: a.homesOf(inGiven), Programs: programs,
		Allow: a.spec.Allow, Ignore: a.spec.Ignore, Vars: a.vars, Kit: a.inputs.Kit, Toolchains: a.spec.Toolchains,
	}
	p, exceptions, policyErr := a.inputs.Build()
	status, levelErr := a.level()
	if err := errors.Join(policyErr, levelErr); err != nil {
		return err
	}
	p.Ports = slices.Sorted(maps.Values(a.app.info.Ports))
	for _, need := range a.needs {
		p.Peers = slices.AppendSeq(p.Peers, maps.Values(need.app.info.Ports))
		p.PeerRoots = append(p.PeerRoots, need.root.Path)
	}
	signal, _ := command.ParseSignal(a.spec.StopSignal) // Check has passed
	a.guarded = command.Cmd{
		Dir: a.guarded.Dir, Env: a.vars.List(), User: a.account.credentials(),
		StopSignal: signal, StopGrace: a.spec.StopGrace,
		Policy: p, Guard: status, OnViolation: a.violated,
		Tag: uint64(a.root.Tag), Hold: a.root.Hold,
	}
	a.emit(Event{Kind: Guarded, Guard: status, Exceptions: exceptions})
	return nil
}

// programs finds the programs of the guarded commands, which may lie in the real home.
func (a *instance) programs() ([]string, error) {
	var found []string
	var f faults
	add := func(words []string, key ...string) {
		args, err := expand.Words(words, a.vars.Lookup)
		if f.add(err, key...); err != nil {
			return
		}
		// One that is missing may yet be made by init; its start will tell.
		if path, err := fspath.LookPath(args[0], a.vars["PATH"], a.guarded.Dir); err == nil {
			found = append(found, path)
		}
	}
	add(a.spec.Run, "run")
	for i, words := range a.spec.Init {
		add(words, "init", strconv.Itoa(i))
	}
	for _, words := range a.spec.Ready.Commands() {
		add(words, "ready", "command")
	}
	return found, errors.Join(f...)
}
