package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/preload"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/getenv"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim"
	"github.com/scratchkit/scratchkit/internal/lazy"
	"github.com/scratchkit/scratchkit/internal/shell"
)

// A Job is one command that runs under the guard, with all its child processes, in a test sandbox of its own. An app's
// suite, a test runner other than go test, and the command of `exec` are jobs.
type Job struct {
	Spec Spec
	// Prepared, if set, may hold the job's sandbox.
	Prepared *Prepared
	// Who names the command in notices, as "the suite".
	Who string
	// Dir is the command's working directory. Default: Spec.Repo.
	Dir string
	// Words are the command, and variables in them are expanded. Args are appended without expansion.
	Words, Args []string
	// Leased names the tests that may listen on loopback, and "." stands for all.
	Leased []string
	// Add is granted in addition to the checkout and the environment variables that every test runner gets.
	Add Additions
	// Widen, if set, changes the policy once it is built.
	Widen func(*decision.Policy)
	// Locate, if set, adds the full key in scratch.yaml to the error of a bad setting.
	Locate func(error) error
	// Start runs the command to its end, as command.Run does. It chooses the standard files, and what counts as
	// failure.
	Start func(context.Context, command.Cmd) (command.Result, error)
}

// Run runs a job, reports what it did and leaves nothing behind. A violation is blocked, and does not end the command.
// The error joins an event.IsolationError, the error of Job.Start, and any failure to set up or clean up.
func Run(ctx context.Context, job Job) (result command.Result, err error) {
	job.Spec.Test = true
	progress := job.Spec.Progress
	s := job.Prepared.take()
	if s == nil {
		s = New(ctx, job.Spec)
	}
	s.Spec.Pass, s.Spec.Progress = job.Spec.Pass, progress
	err = s.with(ctx, func(s *Sandbox) (failed bool, _ error) {
		cmd, err := s.jobCommand(ctx, job)
		if errors.As(err, new(*keyerr.Error)) && job.Locate != nil {
			err = job.Locate(err)
		}
		if err != nil {
			return true, progress.Classify(ctx, "root", err)
		}
		defer s.keepBinariesOfJob(ctx, &cmd)()
		result, err = job.Start(ctx, cmd)
		s.Record(result)
		s.noticeTemporaryFiles(job.Who)
		var asked []string
		for _, dir := range result.GoTests {
			asked = append(asked, getenv.Names(dir, func(string) bool { return false })...)
		}
		s.ReportNotPassed(asked)
		report := s.NewReport()
		report.Add(s.findings(job.Who, result, err != nil))
		stranded := progress.Classify(ctx, "test", shim.Stranded(s.Cell.Dir))
		return result.Code != 0, errors.Join(report.Finish(), err, stranded)
	})
	return result, err
}

// With makes a sandbox with a root, calls use, and closes the sandbox. It sweeps the base while use runs. use may
// report that the run failed without returning an error, so that Spec.Keep keeps the root.
func With(ctx context.Context, spec Spec, use func(*Sandbox) (failed bool, _ error)) error {
	return New(ctx, spec).with(ctx, use)
}

func (s *Sandbox) with(ctx context.Context, use func(*Sandbox) (failed bool, _ error)) (err error) {
	spec, failed := s.Spec, true
	defer func() { err = errors.Join(err, spec.Progress.Classify(ctx, "stop", s.Close(failed || err != nil))) }()
	if s.Root == nil {
		if err := s.MakeRoot(ctx); err != nil {
			return spec.Progress.Classify(ctx, "root", err)
		}
	}
	var sweep errgroup.Group
	sweep.Go(func() error {
		_, err := spec.Base.Sweep(ctx, "")
		return err
	})
	failed, err = use(s)
	if err := sweep.Wait(); err != nil && ctx.Err() == nil {
		spec.Progress.Notice("sweep: " + err.Error())
	}
	return err
}

// CanLearn returns an error if the sandbox's guard level cannot report accesses, which a learning run needs.
func (s *Sandbox) CanLearn() error {
	status, err := s.Level()
	if err == nil && !status.Can().Report {
		err = fmt.Errorf("nothing can be learned at guard level %s, which names no access: %s",
			status.Level, status.Why)
	}
	return err
}

// CheckLevel returns a ConfigError if the guard level is not available, or if a learning run cannot learn at that
// level.
func (s *Sandbox) CheckLevel() error {
	_, err := s.Level()
	if s.Spec.Learn {
		err = s.CanLearn()
	}
	return event.ConfigErrors(s.Spec.App, err)
}

// BuildForTests builds the environment and the policy of a sandbox for tests, and sends the event that names its guard
// level.
func (s *Sandbox) BuildForTests(ctx context.Context, add Additions) error {
	if err := s.CheckLevel(); err != nil {
		return err
	}
	if err := s.Build(ctx, add); err != nil {
		return err
	}
	s.Spec.Progress.Emit(event.Event{
		Kind: event.Guarded, Guard: s.Cell.Status, Exceptions: s.Exceptions, Policy: s.Spec.Strictness,
	})
	return nil
}

// jobCommand builds the sandbox, and returns the job's command.
func (s *Sandbox) jobCommand(ctx context.Context, job Job) (cmd command.Cmd, err error) {
	s.Dir = cmp.Or(job.Dir, s.Dir)
	add := job.Add
	add.Vars, add.Sources = s.runnerVars(), append(add.Sources, s.Checkout())
	maps.Copy(add.Vars, job.Add.Vars)
	if err := s.BuildForTests(ctx, add); err != nil {
		return cmd, err
	}
	p := &s.Cell.Policy
	if job.Widen != nil {
		job.Widen(p)
	}
	args, err := expand.Command(job.Words, s.Vars.Lookup)
	if err == nil {
		args, err = expand.AppendArgs(args, job.Args)
	}
	if err != nil {
		return cmd, keyerr.At(err, "run")
	}
	// The runner itself is found on the whole PATH, and never through a shim.
	path := strings.Join(p.PathWithoutShims(), string(filepath.ListSeparator))
	if args[0], err = fspath.LookPath(fspath.Tilde(args[0], fspath.Home()), path, s.Dir); err != nil {
		return cmd, keyerr.At(err, "run")
	}
	route := fspath.Follow(args[0])
	p.Suite, p.Self = s.Dir, route.Path
	p.Grant.Read, p.Symlinks = append(p.Grant.Read, route.Path), append(p.Symlinks, route.Via...)
	p.Lease, p.LeasedTests = slices.Contains(job.Leased, "."), job.Leased
	if s.Cell.Status.Level != guard.Hook {
		return s.Command(args), s.Cell.LinkShims()
	}
	if err := preload.Install(s.Cell.Dir, s.Vars); err != nil {
		return cmd, fmt.Errorf("guard level hook: %w", err)
	}
	p.Env, p.Grant.Read = s.Vars.List(), append(p.Grant.Read, preload.Dir(s.Cell.Dir))
	cmd = s.Command(args)
	cmd.Args, cmd.Env = preload.Command(s.Cell.Dir, route.Path, cmd.Args, cmd.Env)
	return cmd, s.Cell.LinkShims()
}

// noticeTemporaryFiles names the files that a command has left in the machine's temporary directories. They are removed
// with the root, and the user may be expecting one of them, such as a report.
func (s *Sandbox) noticeTemporaryFiles(who string) {
	const most = 10
	var files []string
	for _, entry := range shm.Entries(s.Root.Path) {
		_ = filepath.WalkDir(entry, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				files = append(files, path)
			}
			return nil // the notice omits what cannot be listed
		})
	}
	if len(files) > most {
		files = append(files[:most], fmt.Sprintf("and %d more", len(files)-most))
	}
	if len(files) > 0 {
		s.Spec.Progress.Notice(fmt.Sprintf("the temporary files that %s left are removed with the run: %s; "+
			"to keep one, write it in the checkout or list it in allow.write", who, strings.Join(files, ", ")))
	}
}

// findings gathers what the one command of a sandbox has done.
func (s *Sandbox) findings(who string, result command.Result, failed bool) Findings {
	f := Findings{Who: who, Left: s.Cell.Left(result.Written), IgnoredCount: result.IgnoredCount, Looks: result.Looks}
	f.Violations, f.Omitted = s.Violations()
	for _, v := range result.Noted {
		f.Noted = append(f.Noted, s.Advise(v, s.Cell.Dir))
	}
	if failed {
		f.Withheld = s.Cell.Withheld()
	}
	if failed && len(f.Violations)+f.Omitted == 0 {
		f.Ignored = result.Ignored
	}
	return f
}

// runnerVars returns the environment variables that every test runner gets, because any runner may start pytest or go
// test.
func (s *Sandbox) runnerVars() environ.Vars {
	vars := environ.Vars{
		// With this rootdir, pytest names its tests as `lease` does.
		"PYTEST_ADDOPTS": shell.Quote("--rootdir=" + s.Spec.Repo),
		// This moves the default of cache_dir. Setting the option itself is an error if the cache plugin is off.
		"TOX_ENV_DIR": s.Tmp(),
		// go would cache the pass of a test that the guard blocked. GODEBUG is part of the cache key of test results
		// but not of builds, so a new value makes the tests run again without a rebuild.
		"GODEBUG": "scratchrun=" + rand.Text(),
	}
	if setsPytestCache(s.Spec.Repo) {
		vars["PYTEST_ADDOPTS"] += " -o " + shell.Quote("cache_dir="+filepath.Join(s.Tmp(), ".pytest_cache"))
	}
	if !s.EnforcesStandard() {
		vars["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
	}
	return vars
}

// cacheSetting matches a pytest section of a configuration file, up to a line that sets cache_dir.
var cacheSetting = lazy.Regexp(`(?m)^\[(tool[.:])?pytest[^\n]*\n(([^\[\n][^\n]*)?\n)*[ \t]*cache_dir\s*=`)

func setsPytestCache(repo string) bool {
	names := []string{
		"pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg",
	}
	return slices.ContainsFunc(names, func(name string) bool {
		text, _ := os.ReadFile(filepath.Join(repo, name)) // most are missing
		return cacheSetting().Match(text)
	})
}
