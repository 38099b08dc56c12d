package shim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec/early"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim/shimname"
)

// Dir is the directory of a cell that holds its shims.
func Dir(cell string) string { return filepath.Join(cell, shimDir) }

// Install copies this binary into the root, and adds the shims of a cell to its policy and its PATH.
func Install(root, cell string, p *decision.Policy, vars environ.Vars) error {
	p.Shims = Dir(cell)
	p.Path = append(p.Path, p.Shims)
	p.Grant.Read = append(p.Grant.Read, p.Shims)
	p.Grant.Write = append(p.Grant.Write, filepath.Join(cell, withheldDir), startingDir(cell))
	vars.Prepend(p.Shims)
	return CopySelf(filepath.Join(root, binaryFile))
}

// Link makes the shims of a cell, once its policy is final.
// They are hard links, because a shim must find its own name in os.Executable.
func Link(root, cell string, names []string, status guard.Status, p decision.Policy) error {
	err := errors.Join(os.Mkdir(Dir(cell), 0o700), os.Mkdir(filepath.Join(cell, withheldDir), 0o700),
		os.Mkdir(startingDir(cell), 0o700))
	for _, name := range names {
		err = errors.Join(err, os.Link(filepath.Join(root, binaryFile), filepath.Join(Dir(cell), shimname.File(name))))
	}
	c := config{Cell: cell, Status: status, Policy: p}
	return errors.Join(err, gobfile.Save(filepath.Join(Dir(cell), configFile), c))
}

func startingDir(cell string) string { return filepath.Join(cell, early.StartingDir) }

// Stranded returns an error if a shim of a cell exited, with a message, before it could start its program.
func Stranded(cell string) error {
	return reexec.Stranded(startingDir(cell), "shim of a program", true)
}

// Withheld returns a line for each program that did not get some of a test's environment variables from the shims of a
// cell.
func Withheld(cell string) (lines []string) {
	entries, _ := os.ReadDir(filepath.Join(cell, withheldDir))
	variables := map[string][]string{}
	for _, entry := range entries {
		if at := strings.LastIndexByte(entry.Name(), '='); at > 0 {
			program := entry.Name()[:at]
			variables[program] = append(variables[program], entry.Name()[at+1:])
		}
	}
	for _, program := range slices.Sorted(maps.Keys(variables)) {
		lines = append(lines, program+" did not get "+strings.Join(variables[program], ", "))
	}
	return lines
}

// CopySelf copies the running binary to a new file.
func CopySelf(to string) error {
	self, err := reexec.Self()
	if err != nil {
		return err
	}
	src, err := os.Open(self)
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

// Inventory is the spec's `programs`, with each program found on this machine.
type Inventory struct {
	Rules []decision.Rule
	// Files are the programs and their pinned files, which tests must be able to read.
	Files []string
	// Names are the programs that get a shim: those to which PATH leads.
	Names []string

	spellings map[pin]string
}

// A pin is one pinned file of one rule.
type pin struct{ rule, file string }

// Find looks up the programs and their pinned files. It adds to vars the environment variables that keep git from
// reading the user's configuration, because git also needs them when it is not started through a shim.
func Find(programs []guard.Program, vars environ.Vars, repo string) (Inventory, error) {
	inv := Inventory{spellings: map[pin]string{}}
	configuresGit := slices.ContainsFunc(vars.List(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_CONFIG")
	})
	var errs []error
	for _, program := range programs {
		rule := decision.Rule{Program: program}
		errs = append(errs, inv.findProgram(&rule, vars, repo), inv.findPins(&rule, vars, repo))
		maps.Copy(vars, environ.Parse(rule.Hardening()))
		if rule.AnyChildren && !configuresGit {
			maps.Copy(vars, environ.Parse(decision.Rule{Path: "git"}.Hardening()))
		}
		inv.Rules = append(inv.Rules, rule)
	}
	for _, rule := range inv.Rules {
		name := filepath.Base(rule.Found)
		found, err := fspath.LookPath(name, vars["PATH"], repo)
		sameFile := func(other string) bool { return shimname.File(other) == shimname.File(name) }
		hasShim := slices.ContainsFunc(inv.Names, sameFile)
		if err == nil && fspath.Resolve(found) == rule.Path && !hasShim {
			inv.Names = append(inv.Names, name)
		}
	}
	return inv, errors.Join(errs...)
}

func (inv *Inventory) findProgram(rule *decision.Rule, vars environ.Vars, repo string) (err error) {
	if rule.Run, err = expand.Words(rule.Run, vars.Lookup); err != nil ||
		rule.Run[0] == guard.FixtureScript || rule.Run[0] == guard.AnyProgram {
		return keyerr.At(err, "programs", rule.Name, "run")
	}
	found, err := fspath.LookPath(fspath.Tilde(rule.Run[0], fspath.Home()), vars["PATH"], repo)
	if err != nil && rule.SHA256 == guard.AnyDigest && strings.Contains(filepath.ToSlash(rule.Run[0]), "/") {
		found, err = fspath.Abs(repo, fspath.Tilde(rule.Run[0], fspath.Home())), nil // the tests will build it
	}
	if err != nil {
		return keyerr.At(err, "programs", rule.Name, "run")
	}
	rule.Path = fspath.Resolve(found)
	rule.Found = filepath.Join(fspath.Resolve(filepath.Dir(found)), filepath.Base(found))
	inv.Files = append(inv.Files, found)
	return nil
}

func (inv *Inventory) findPins(rule *decision.Rule, vars environ.Vars, repo string) error {
	given := rule.Pins
	rule.Pins = map[string]string{}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(given)) {
		file, err := expand.Word(key, vars.Lookup)
		if err == nil && key != guard.FixtureScript && given[key] != guard.AnyDigest {
			// Symlinks are not resolved, so that pointing one at another file breaks the pin.
			file = fspath.Abs(repo, fspath.Tilde(file, fspath.Home()))
			if fspath.Digest(file) == "" {
				err = fmt.Errorf("%s is not a file that can be read", filepath.Clean(file))
			}
			inv.Files = append(inv.Files, file)
		}
		rule.Pins[file] = given[key]
		inv.spellings[pin{rule.Name, file}] = key
		errs = append(errs, keyerr.At(err, "programs", rule.Name, "sha256", key))
	}
	return errors.Join(errs...)
}

// SpellPins returns the pins of a rule with each file written as the spec wrote it.
func (inv Inventory) SpellPins(rule guard.Program) map[string]string {
	if rule.Pins == nil {
		return nil
	}
	pins := map[string]string{}
	for file, digest := range rule.Pins {
		pins[cmp.Or(inv.spellings[pin{rule.Name, file}], file)] = digest
	}
	return pins
}
