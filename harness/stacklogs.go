package harness

import (
	"context"
	"os"

	"github.com/scratchkit/scratchkit/harness/internal/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/password"
)

// stackLogs holds the logs of a whole stack, as one of its apps sees them.
type stackLogs struct {
	own *logs
	// merged is nil for a stack of one app, whose errors hold its log's tail.
	merged *logfile.Timeline
	close  func()
}

// followLogs returns the logs of the app's stack. The caller closes them.
func (a *App) followLogs() *stackLogs {
	if a.local != nil {
		return &stackLogs{own: a.local.logs, merged: a.local.stack.timeline, close: func() {}}
	}
	a.learnMasked(context.Background())
	l := new(stackLogs)
	var sources []logfile.Source
	for _, app := range a.describeStack() {
		password.Hide(app.Name, app.Password)
		f, _ := os.Open(app.Log) // a log that cannot be read counts as empty
		sources = append(sources, logfile.Source{Name: app.Name, File: logfile.File{File: f}})
		if app.Name == a.Name() {
			l.own = &logs{app: logfile.File{File: f}}
		}
	}
	l.merged = mergeLogs(sources)
	l.close = func() {
		l.merged.Close()
		for _, source := range sources {
			_ = source.File.Close() // it was only read
		}
	}
	return l
}

// followLogs starts to note the order in which the apps write. Their logs must be open.
func (s *stack) followLogs() {
	var sources []logfile.Source
	for _, a := range s.apps {
		sources = append(sources, logfile.Source{Name: a.spec.Name, File: a.logs.app})
	}
	s.timeline = mergeLogs(sources)
}

func mergeLogs(sources []logfile.Source) *logfile.Timeline {
	if len(sources) < 2 {
		return nil
	}
	return logfile.NewTimeline(sources)
}

func (l *stackLogs) report(progress *reporter) {
	if text := l.merged.Tail(); text != "" {
		progress.emit(Event{Kind: LogTail, Text: text})
	}
}
