package harness

import (
	"context"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/mask"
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

// Logs copies the app's log from its start, with the values of [Spec.Pass] masked.
func (a *App) Logs(ctx context.Context, o LogOptions) error {
	a.learnMasked(ctx)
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
		} else if err := log.CopyTo(ctx, to); err != nil {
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

// learnMasked masks in this process what the process that runs the app masks, since their environments may differ.
func (a *App) learnMasked(ctx context.Context) {
	if a.remote == nil {
		return
	}
	values, _ := query[map[string]string](ctx, a.Control(), "/masked", true) // a stack that has ended has no logs left
	for value, name := range values {
		mask.Add(name, value)
	}
}

// serveLog answers with the end of the app's log, for a client that cannot mask it.
func (a *instance) serveLog(w http.ResponseWriter, _ *http.Request) {
	const most = 1 << 20
	end := a.logs.app.End()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, a.logs.app.Masked(max(0, end-most), end)) // fails only if the client has gone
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
