package gotest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim"
)

// go test starts each test binary as: scratchkit-exec ROLE KEY BINARY FLAGS...
const (
	wrapperName  = "scratchkit-exec"
	wrapperRole  = "test"
	planVariable = "SCRATCHKIT_PLAN"
)

func init() { reexec.Play(wrapperRole, wrap) }

// wrapper guards one package's test binary.
type wrapper struct {
	plan
	binary    string
	moduleDir string
	signals   chan os.Signal

	outcome          Outcome
	transcript       transcript
	inputs           testInputs
	stopped          bool
	written          []guard.Written
	readVariables    []string
	announced        int
	readUserDatabase bool
	// loan is nil if the tests need no stack.
	loan      *borrower
	usedStack bool
}

func wrap(args []string) (int, error) {
	debug.SetGCPercent(100) // GOGC is meant for the go command
	w := &wrapper{signals: make(chan os.Signal, 1)}
	signal.Notify(w.signals, syscall.SIGQUIT, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// If go dies first, a write to its pipe must not lose the outcome.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if len(args) < 2 {
		return 1, errors.New("no test binary was given")
	}
	flags := testFlags(args[2:])
	if err := w.prepare(args[1], flags); err != nil {
		return 1, fmt.Errorf("prepare the test binary: %w", err)
	}
	log := filepath.Join(filepath.Dir(w.binary), testLog)
	// go caches no run with -count or -fuzz.
	_, counted := flags.get("count")
	fuzzes := flags.value("fuzz") != ""
	w.inputs.uncacheable = counted || fuzzes || w.hasUnrecordedInputs() || w.Cell.Policy.Learn || w.CoverageDir == ""
	// A fuzzer's workers would share the log. Its lock also orders goroutines in the eyes of the race detector, and so
	// can hide a race. go accepts that only for the sake of its cache, and so does the wrapper.
	logs := !fuzzes && (!w.Race || !w.inputs.uncacheable)
	if logs {
		flags = flags.with("testlogfile", log)
	}
	whole, tests, lacking := w.leasesOf(w.outcome.Dir, w.outcome.Package)
	w.outcome.NoSuchTest = lacking
	if w.Cell.Policy.Strictness == guard.Standard {
		tests = nil // every test may listen, so none needs to run alone
	}

	code, err := w.runAll(passes(flags, tests), whole, log)
	left := w.Cell.Left(w.written)
	w.outcome.Coverage.WroteHome, w.outcome.WroteCheckout = left.Home, left.Checkout
	w.outcome.Coverage.Unset = w.unsetVariables(w.readVariables, logs)
	// m.Run creates the log.
	w.outcome.Coverage.Skipped = logs && !fspath.Exists(log) || w.transcript.skippedAll()
	w.outcome.Coverage.UsedNeeds = w.Needs && w.usedStack
	err = errors.Join(err, shim.Stranded(w.Cell.Dir))
	if code == 0 && (err != nil || len(w.outcome.Violations)+len(lacking) > 0) {
		code = 1
	}
	if appFailed, loanErr := w.returnStack(code != 0); appFailed || loanErr != nil {
		code, err = max(code, 1), errors.Join(err, loanErr)
	}
	if code != 0 {
		w.transcript.conclude()
		w.outcome.Withheld = w.Cell.Withheld()
		w.outcome.LookedUserUp = err == nil && len(w.outcome.Violations)+len(lacking) == 0 && w.lookedUserUp()
	}
	if code == 0 || len(w.outcome.Violations) > 0 {
		w.outcome.Ignored = nil
	}
	w.inputs.uncacheable = w.inputs.uncacheable || code != 0 || !w.outcome.cacheable()
	if !w.inputs.uncacheable {
		file := coverageFile(w.CoverageDir, w.outcome.Package)
		w.inputs.uncacheable = w.outcome.Coverage.save(file) != nil
		w.inputs.dependOn(file)
	}
	// Remove the cell before go reads the log. If a test entered one of its directories, go must see that directory
	// as missing, because it will be missing when the next run checks the cache.
	if !w.Keep.Applies(code != 0) {
		err = errors.Join(err, tree.Remove(w.Cell.Dir))
	}
	// Save the outcome after removing the cell too, because the cell may have filled the disk.
	if err = errors.Join(err, saveOutcome(w.outcomeFile(), w.outcome), w.inputs.write(log)); err != nil {
		code = max(code, 1)
	}
	return code, err
}

func (w *wrapper) outcomeFile() string {
	return filepath.Join(outcomeDir(w.Cell.Root), fmt.Sprint(os.Getpid(), filepath.Base(w.Cell.Dir)))
}

func (w *wrapper) prepare(binary string, flags testFlags) error {
	if err := gobfile.Load(os.Getenv(planVariable), &w.plan); err != nil {
		return err
	}
	dir, err := fspath.WorkDir("")
	if err != nil {
		return err
	}
	if err := w.borrowStack(); err != nil {
		return err
	}
	if w.Cell, err = w.Cell.Copy(); err != nil {
		return err
	}
	importPath, holder := locate(w.Modules, dir)
	w.binary, w.moduleDir = fspath.Abs(dir, binary), holder.Dir
	w.outcome = Outcome{Package: importPath, Dir: dir, Cell: w.Cell.Dir}
	v := flags.value("v")
	w.transcript = transcript{out: os.Stdout, framed: v == "test2json", verbose: v != "" && v != "false"}
	w.transcript.benchmarks = flags.value("bench") != ""

	p := &w.Cell.Policy
	for _, name := range w.Pass {
		mask.Add(name, environ.Parse(p.Env)[environ.Key(name)])
	}
	p.Self = fspath.Resolve(w.binary)
	if !slices.Contains(p.Homes, dir) {
		p.Sources = append(p.Sources, dir)
	}
	p.Grant.Read = append(p.Grant.Read, p.Self)
	for _, path := range outputs(flags, w.binary) {
		route := fspath.Follow(fspath.Abs(dir, path))
		p.Grant.Write, p.Symlinks = append(p.Grant.Write, route.Path), append(p.Symlinks, route.Via...)
	}
	p.Env = append(p.Env, "PWD="+dir)
	if cover := os.Getenv("GOCOVERDIR"); cover != "" {
		p.Env = append(p.Env, "GOCOVERDIR="+cover)
	}
	p.Watch = append(p.Watch, fspath.Resolve(userDatabase))
	return errors.Join(reserveOutcome(w.outcomeFile()), w.Cell.LinkShims(), w.writeJudgeAddress())
}

// outputs lists what package testing itself writes under these flags.
func outputs(flags testFlags, binary string) []string {
	paths := []string{filepath.Join(filepath.Dir(binary), testLog)}
	inOutputDir := func(name string) {
		if dir := flags.value("outputdir"); dir != "" {
			name = fspath.Abs(dir, name)
		}
		paths = append(paths, name)
	}
	for _, flag := range []string{"coverprofile", "cpuprofile", "memprofile", "blockprofile", "mutexprofile", "trace"} {
		if file := flags.value(flag); file != "" {
			inOutputDir(file)
		}
	}
	if flags.value("artifacts") == "true" {
		inOutputDir("_artifacts")
	}
	for _, flag := range []string{"gocoverdir", "fuzzcachedir"} {
		if dir := flags.value(flag); dir != "" {
			paths = append(paths, dir)
		}
	}
	if flags.value("fuzz") != "" {
		paths = append(paths, filepath.Join("testdata", "fuzz"))
	}
	return paths
}

func (w *wrapper) runAll(all []pass, whole bool, log string) (code int, _ error) {
	for i, p := range all {
		w.transcript.last, w.transcript.failed = i == len(all)-1, code != 0
		w.Cell.Policy.Lease = whole || p.leased
		result, err := w.run(p.flags)
		w.outcome.add(result)
		w.usedStack = w.usedStack || result.UsedPeers || !w.Cell.Status.Can().SeeAllCalls
		database := fspath.Resolve(userDatabase)
		w.readUserDatabase = w.readUserDatabase || result.Touched[database]
		delete(result.Touched, database) // it would keep the package out of the cache
		w.written = append(w.written, result.Written...)
		logged, _ := os.ReadFile(log) // a missing log keeps the package out of the cache
		w.readVariables = append(w.readVariables, loggedVariables(logged)...)
		w.transcript.violations = func() []guard.Violation { return w.outcome.Violations }
		if err != nil || w.stopped {
			return 1, err
		} else if result.Failure != "" || result.Signal != 0 {
			return max(result.Code, 1), result.Err()
		}
		w.inputs.uncacheable = w.inputs.uncacheable || result.External
		if !w.inputs.uncacheable {
			w.inputs.add(logged, result.Touched, w.moduleDir)
		}
		code = max(code, result.Code)
		if code != 0 && p.flags.value("failfast") == "true" {
			break
		}
	}
	return code, nil
}

func (w *wrapper) run(flags testFlags) (command.Result, error) {
	output, sink, err := os.Pipe()
	if err != nil {
		return command.Result{}, err
	}
	defer output.Close()
	process, err := inProcessRunner().Start(context.Background(), command.Cmd{
		Args: append([]string{w.binary}, flags...), Env: w.Cell.Policy.Env, Stdout: sink, Stderr: sink,
		StopGrace: time.Second, Policy: &w.Cell.Policy, Guard: w.Cell.Status, OnViolation: w.announce,
	})
	sink.Close()
	if err != nil {
		return command.Result{}, err
	}
	w.transcript.violations = func() []guard.Violation {
		return slices.Concat(w.outcome.Violations, process.Result().Violations)
	}
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		w.transcript.relay(output)
	}()
	for running := true; running; {
		select {
		case <-process.Done():
			running = false
		case sig := <-w.signals:
			// go asks a hung test for its stacks with QUIT.
			if sig == syscall.SIGQUIT {
				process.Signal(syscall.SIGQUIT)
			} else {
				w.stopped = true
				process.Stop()
			}
		}
	}
	if runtime.GOOS != "linux" {
		// On other systems a daemon can escape the supervisor and keep the pipe open.
		_ = output.SetReadDeadline(time.Now().Add(10 * time.Second))
	}
	<-relayed
	return process.Result(), nil
}

// inProcessRunner makes the wrapper the supervisor of its test binary.
func inProcessRunner() command.Runner {
	return command.Supervised.(interface{ InProcess() command.Runner }).InProcess()
}
