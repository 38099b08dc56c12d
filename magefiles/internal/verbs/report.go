package verbs

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// projectWork runs an app or tests, and sends its progress to the given run.
type projectWork func(context.Context, *project.Project, *console.Run) error

// runWithReport loads the project and does the work. It then shows the result, and records it for CI.
func (c Caller) runWithReport(ctx context.Context, subject console.Subject, work projectWork) error {
	defer interrupt.SurviveClosedOutput()()
	screen := console.New(c.Stderr)
	run := screen.Begin(subject)
	report, err := openReport()
	if err == nil {
		err = c.untilSignal(ctx, func(ctx context.Context) error {
			verbose, err := c.Switch(verboseFlag)
			if err != nil {
				return err
			}
			p, err := project.Load(c.Dir)
			if err != nil {
				return err
			}
			run.Repo, run.File, run.Verbose = p.Dir, p.File, verbose
			return work(ctx, p, run)
		})
	}
	if report != nil {
		if failure := errors.Join(run.Record(report, err, exitCode(err)), report.Close()); failure != nil {
			err = errors.Join(err, Usage("SCRATCH_REPORT: this run was not recorded: %w", failure))
		}
	}
	if err == nil {
		run.Passed()
		return nil
	}
	run.Failed(err)
	c.reportToGitHub(run, err)
	return &Exit{title: run.Title(), code: exitCode(err), err: err}
}

// reportFile is the file that SCRATCH_REPORT names. Each Write appends one record, on a line of its own.
type reportFile struct{ file *os.File }

// openReport is called before the work, so that a bad path is reported at once. It returns nil if none is set.
func openReport() (*reportFile, error) {
	path := os.Getenv("SCRATCH_REPORT")
	if path == "" {
		return nil, nil
	}
	f, err := openForAppending(path)
	if err != nil {
		return nil, Usage("SCRATCH_REPORT: %w; name a writable file in a folder that exists", err)
	}
	return &reportFile{file: f}, nil
}

func openForAppending(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
}

func (r *reportFile) Close() error { return r.file.Close() }

func (r *reportFile) Write(record []byte) (int, error) {
	if info, err := r.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return r.file.Write(record)
	}
	defer r.lock()()
	if !r.endsMidLine() {
		return r.file.Write(record)
	}
	n, err := r.file.Write(append([]byte("\n"), record...))
	return max(n-1, 0), err
}

// lock waits for other writers, so that a record that is being written does not look like an unfinished line.
// The worst result of going on without the lock is an empty line, so a failure is ignored.
func (r *reportFile) lock() (unlock func()) {
	if runtime.GOOS == "windows" { // There, the lock would also block our own write.
		return func() {}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	lock := flock.New(r.file.Name(), flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, time.Millisecond)
	return func() { _ = lock.Unlock() }
}

// endsMidLine reports whether the last line is unfinished, as after a full disk or a killed run.
func (r *reportFile) endsMidLine() bool {
	f, err := os.Open(r.file.Name())
	if err != nil {
		return false // The file may be write-only.
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	last := make([]byte, 1)
	_, err = f.ReadAt(last, info.Size()-1)
	return err == nil && last[0] != '\n'
}

// maxStepSummary leaves a margin below 1 MiB, above which GitHub drops the whole summary.
const maxStepSummary = 900 << 10

// reportToGitHub writes annotations and a step summary, if this is a step of GitHub Actions.
func (c Caller) reportToGitHub(run *console.Run, err error) {
	if os.Getenv("GITHUB_ACTIONS") != "true" {
		return
	}
	workspace, path := os.Getenv("GITHUB_WORKSPACE"), os.Getenv("GITHUB_STEP_SUMMARY")
	run.Annotate(err, workspace)
	if path == "" {
		return
	}
	room := maxStepSummary
	if info, err := os.Stat(path); err == nil {
		room -= int(info.Size())
	}
	if text := run.StepSummary(err, workspace, room); text != "" {
		if err := appendText(path, text); err != nil {
			console.New(c.Stderr).Printf("GITHUB_STEP_SUMMARY was not written: %v", err)
		}
	}
}

func appendText(path, text string) error {
	f, err := openForAppending(path)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
