package verbs

import (
	"context"
	"errors"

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
			p, err := project.Load(c.Dir)
			if err != nil {
				return err
			}
			run.Repo, run.File = p.Dir, p.File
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
