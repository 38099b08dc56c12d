// Package shim starts the programs that a spec lists under `programs`.
//
// A shim is a copy of the running binary, first on PATH under the name of a listed program. It rebuilds the environment
// and then executes the real program, which the guard checks against the rules.
//
// It may import command, guard, environ, expand, shimname, and the packages in enforce, event, process and files.
package shim

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/preload"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec/early"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim/shimname"
)

const (
	// shimDir, in a cell, holds the shims and configFile.
	shimDir    = early.LinkDir
	configFile = ".plan"
	// binaryFile, in the root, is the copy of this binary to which every shim is a hard link.
	binaryFile = "shim"
	// withheldDir, in a cell, gets an empty file PROGRAM=VARIABLE for each environment variable that a shim did not
	// pass on.
	withheldDir = "withheld"
)

// config is what a shim needs to know.
type config struct {
	Cell   string
	Status guard.Status
	Policy decision.Policy
}

// A test chooses the arguments and the environment of a shim, so a copy of the binary can only tell from its directory
// that it is a shim.
func init() {
	if self, err := os.Executable(); err == nil && filepath.Base(filepath.Dir(self)) == shimDir {
		const cannotRun = 126 // the exit code that a shell gives
		reexec.Arrive()
		reexec.Exit(cannotRun, run(self))
	}
}

// run replaces this process with the real program. It returns only on failure.
func run(self string) error {
	var c config
	if err := gobfile.Load(filepath.Join(filepath.Dir(self), configFile), &c); err != nil {
		return err
	}
	name := shimname.Program(filepath.Base(self), c.Policy.Programs)
	can := c.Status.Can()
	// A guard that reports but does not judge programs has checked this start if a test made it, but not if another
	// program did.
	judgedForTests := can.Report && !can.JudgePrograms
	startsAny := slices.ContainsFunc(c.Policy.Programs, func(r decision.Rule) bool { return r.AnyChildren })
	guardChecks := can.JudgePrograms || judgedForTests && startsAny
	path, args, env, fits := c.Policy.Launch(name, os.Args[1:], os.Environ(), c.resolve)
	if path != "" && !fits && judgedForTests && interpretsScript(name, os.Args[1:]) {
		return fmt.Errorf("%s: %w", name, command.Exec(path, os.Args, os.Environ()))
	}
	if path == "" || !fits && !guardChecks {
		return fmt.Errorf("no rule in programs allows %s with the arguments %q", name, os.Args[1:])
	}
	if !guardChecks {
		if verdict := c.checkPins(path, args, env); verdict.Errno != 0 {
			return fmt.Errorf("%s: %s. %s", name, verdict.Reason, verdict.Detail)
		}
	}
	for _, variable := range c.Policy.Withheld(os.Environ(), env) {
		if expand.IsName(variable) {
			_ = os.WriteFile(filepath.Join(c.Cell, withheldDir, name+"="+variable), nil, 0o600) // only for a hint
		}
	}
	if c.Status.Level == guard.Hook && c.Policy.Suite != "" {
		args, env = preload.Command(c.Cell, fspath.Resolve(path), args, env)
	}
	return fmt.Errorf("%s: %w", name, command.Exec(path, args, env))
}

// interpretsScript reports whether the arguments are those that the kernel passes for a script that starts with
// #!/usr/bin/env NAME. A rule for the script covers its interpreter.
func interpretsScript(name string, args []string) bool {
	script := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	return script >= 0 && backend.EnvInterpreter(args[script]) == name
}

// checkPins checks a program's pins at a guard level that cannot do so itself. A shim cannot know who started it, so
// `from` is ignored.
func (c *config) checkPins(path string, args, env []string) decision.Verdict {
	for i := range c.Policy.Programs {
		c.Policy.Programs[i].From = nil
	}
	return c.Policy.Exec(decision.ExecAccess{
		Path: fspath.Resolve(path), Args: args, Env: env,
		From: guard.FromTests, Resolve: c.resolve, Digest: fspath.Digest,
	})
}

// resolve returns the file that an argument names.
func (c *config) resolve(arg string) string {
	if !c.Status.Can().SeeAllCalls {
		dir, _ := os.Getwd()
		return fspath.Resolve(fspath.Abs(dir, arg))
	}
	// Follow only the symlinks that tests may look at. Looking at another would itself be reported as a violation, and
	// such a path fits no rule anyway.
	dir, _ := os.Readlink("/proc/self/cwd")
	return fspath.Walk(fspath.Abs(dir, arg), true, func(path string) (string, error) {
		if c.Policy.File(decision.FileAccess{Op: guard.Stat, Path: path}).Errno != 0 {
			return "", os.ErrPermission
		}
		return os.Readlink(path)
	}).Path
}
