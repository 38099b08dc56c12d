package harness

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/logfile"
)

// LogOptions says which logs [App.Logs] copies, and where.
type LogOptions struct {
	// To returns the writer for one app's log. Writes for different apps may overlap.
	To func(app string) io.Writer
	// Needs adds the logs of all that the app needs. A group always has them.
	Needs bool
	// Follow goes on as the logs grow, until the stack stops or the context ends. The stack is not idle meanwhile.
	Follow bool
}

// Logs copies the app's log from its start.
func (a *App) Logs(ctx context.Context, o LogOptions) error {
	var apps []*App
	if o.Needs || a.describe().Group {
		apps = a.Needs()
		slices.Reverse(apps) // roughly the order in which they started
	}
	apps = append(apps, a)
	failures := make(chan error, len(apps))
	for _, app := range apps {
		file, err := os.Open(app.LogPath())
		if err != nil {
			return &AppError{App: app.Name(), Step: "logs", Err: err}
		}
		defer file.Close()
		log, to := logfile.File{File: file}, o.To(app.Name())
		if o.Follow {
			defer streamLog(log, to, failures)()
		} else if _, err := io.CopyN(to, file, log.End()); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	if !o.Follow {
		return nil
	}
	visit, leave, err := a.visit(ctx)
	if err != nil {
		return err
	}
	defer leave()
	select {
	case <-visit.Done():
		return context.Cause(ctx)
	case err := <-failures:
		return err
	}
}

// streamLog sends at most one failure.
func streamLog(log logfile.File, to io.Writer, failures chan<- error) (stop func()) {
	return log.Stream(func(text []byte) error {
		_, err := to.Write(text)
		if err != nil {
			failures <- err
		}
		return err
	})
}
