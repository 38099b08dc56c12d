package safetest

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/reexec"
)

// A shim is a copy of this binary, first on PATH under a program's name. It
// rebuilds the environment and becomes that program, which the guard then
// judges. The test owns its arguments and variables, so it knows itself by its folder.
const (
	shimFolder = "scratchkit-programs"
	shimCopy   = "shim"
	shimPlan   = ".plan"
	// withheldFolder, in a cell, gets an empty file PROGRAM=VARIABLE for each variable that a shim kept back.
	withheldFolder = "withheld"
)

func init() {
	if self, err := os.Executable(); err == nil && filepath.Base(filepath.Dir(self)) == shimFolder {
		const cannotRun = 126 // as a shell has it
		reexec.Exit(cannotRun, shim(self))
	}
}

func shim(self string) error {
	var p plan
	if err := load(filepath.Join(filepath.Dir(self), shimPlan), &p); err != nil {
		return err
	}
	name := filepath.Base(self)
	resolve := func(arg string) string {
		if p.Status.Level == guard.Kernel {
			return resolveQuietly(&p.Policy, arg)
		}
		dir, _ := os.Getwd()
		return fspath.Resolve(fspath.Abs(dir, arg))
	}
	path, args, env, fits := p.Policy.Launch(name, os.Args[1:], os.Environ(), resolve)
	if path == "" || !fits && p.Status.Level != guard.Kernel {
		return fmt.Errorf("no rule in programs allows %s with the arguments %q", name, os.Args[1:])
	}
	if p.Status.Level != guard.Kernel {
		// No monitor will check the pins, and nobody knows who is calling.
		for i := range p.Policy.Programs {
			p.Policy.Programs[i].From = nil
		}
		call := guard.ExecAccess{Path: fspath.Resolve(path), Args: args, Env: env, From: guard.FromTests, Resolve: resolve, Digest: fspath.Digest}
		if v := p.Policy.Exec(call); v.Errno != 0 {
			return fmt.Errorf("%s: %s. %s", name, v.Reason, v.Detail)
		}
	}
	for _, variable := range p.Policy.Withheld(os.Environ(), env) {
		if expand.IsName(variable) {
			_ = os.WriteFile(filepath.Join(p.Cell, withheldFolder, name+"="+variable), nil, 0o600) // only for a hint
		}
	}
	return fmt.Errorf("%s: %w", name, command.Exec(path, args, env))
}

// withheld says which of the tests' variables the shims kept from which program.
func (p *plan) withheld() (lines []string) {
	entries, _ := os.ReadDir(filepath.Join(p.Cell, withheldFolder))
	names := map[string][]string{}
	for _, entry := range entries {
		if at := strings.LastIndexByte(entry.Name(), '='); at > 0 {
			names[entry.Name()[:at]] = append(names[entry.Name()[:at]], entry.Name()[at+1:])
		}
	}
	for _, program := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, program+" did not get "+strings.Join(names[program], ", "))
	}
	return lines
}

// resolveQuietly follows only links that tests may look at: any other look
// would be a violation of its own, and such a path fits no rule anyway.
func resolveQuietly(p *guard.Policy, arg string) string {
	dir, _ := os.Readlink("/proc/self/cwd")
	return fspath.Walk(fspath.Abs(dir, arg), true, func(path string) (string, error) {
		if p.File(guard.FileAccess{Op: guard.Stat, Path: path}).Errno != 0 {
			return "", os.ErrPermission
		}
		return os.Readlink(path)
	}).Path
}

// addShims puts their folder on PATH, which settles the environment.
func (p *plan) addShims(vars environ.Vars) error {
	dir := filepath.Join(p.Cell, shimFolder)
	if len(p.Shims) > 0 {
		p.Policy.Shims, p.Policy.Path, p.Policy.Grant.Read = dir, append(p.Policy.Path, dir), append(p.Policy.Grant.Read, dir)
		p.Policy.Grant.Write = append(p.Policy.Grant.Write, filepath.Join(p.Cell, withheldFolder))
		vars.Prepend(dir)
	}
	if p.Status.Level == guard.Env {
		vars["PATH"] = dir
	}
	p.Policy.Env = vars.List()
	if len(p.Shims) == 0 {
		return nil
	}
	return copySelf(filepath.Join(p.Root, shimCopy))
}

// linkShims fills a cell's folder. The links are hard, as a shim must see its own name.
func (p *plan) linkShims() error {
	if len(p.Shims) == 0 {
		return nil
	}
	err := errors.Join(os.Mkdir(p.Policy.Shims, 0o700), os.Mkdir(filepath.Join(p.Cell, withheldFolder), 0o700))
	for _, name := range p.Shims {
		err = errors.Join(err, os.Link(filepath.Join(p.Root, shimCopy), filepath.Join(p.Policy.Shims, name)))
	}
	return errors.Join(err, save(filepath.Join(p.Policy.Shims, shimPlan), p))
}

func openSelf() (*os.File, error) {
	self, err := reexec.Self()
	if err != nil {
		return nil, err
	}
	return os.Open(self)
}

func copySelf(to string) error {
	src, err := openSelf()
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}
