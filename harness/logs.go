package harness

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
)

// LogOptions says which logs [App.Logs] copies, and where.
type LogOptions struct {
	// To returns the writer for one app's log. Writes for different apps may overlap.
	To func(app string) io.Writer
	// Needs adds the logs of all that the app needs. A group always has them.
	Needs bool
	// Follow goes on as the logs grow, until the stack stops or the context ends. The stack is not idle meanwhile.
	Follow bool
	// Tail, if set, starts each log at that many lines before its end. Default: at its start.
	Tail *int
}

// Logs copies the app's log, with the values of [Spec.Pass] masked. A line such as "--- boot 2, at 15:04:05 ---" comes
// before each boot but the first.
func (a *App) Logs(ctx context.Context, o LogOptions) error {
	var apps []*App
	if o.Needs || a.info().Group {
		apps = a.Needs()
		slices.Reverse(apps) // roughly the order in which they started
	}
	apps = append(apps, a)
	failures := make(chan error, len(apps)) // each stream sends at most one
	for _, one := range apps {
		file, err := os.Open(one.LogPath())
		if err != nil {
			return &AppError{App: one.name, Step: "logs", Err: err}
		}
		defer file.Close()
		log, to := logfile.File{File: file}, o.To(one.name)
		if o.Tail != nil {
			log = log.LastLines(max(0, *o.Tail))
		}
		if !o.Follow {
			if err := log.CopyTo(ctx, to); err != nil {
				return err
			}
			continue
		}
		defer log.Stream(func(text []byte) error {
			_, err := to.Write(text)
			if err != nil {
				failures <- err
			}
			return err
		})()
	}
	if !o.Follow {
		return nil
	}
	visit, leave, err := a.stack.Visit(ctx)
	if err != nil {
		return err
	}
	defer leave()
	select {
	case <-visit.Done():
		if cause := context.Cause(visit); errors.Is(cause, ErrNoAnswer) {
			return cause
		}
		return context.Cause(ctx)
	case err := <-failures:
		return err
	}
}
