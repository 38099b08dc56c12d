package event

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/ports"
)

// A step that takes this long says what it is waiting for, and again each time the wait has doubled.
const slowStep = 2 * time.Second

// A Reporter sends the events of one app, suite or run of tests to the caller. The zero value sends nothing.
type Reporter struct {
	// App and Suite are put into each event.
	App, Suite string

	receive func(Event)
	// mu keeps the calls of receive from overlapping. The reporters of one stack share it.
	mu *sync.Mutex
}

// NewReporter returns a reporter that calls receive, which may be nil.
func NewReporter(app string, receive func(Event)) Reporter {
	return Reporter{App: app, receive: receive, mu: new(sync.Mutex)}
}

// Beside returns a reporter for another app, whose events never overlap with those of r.
func (r Reporter) Beside(app string, receive func(Event)) Reporter {
	return Reporter{App: app, receive: receive, mu: r.mu}
}

// Emit sends an event, with secrets masked.
func (r Reporter) Emit(e Event) {
	if r.receive == nil {
		return
	}
	e.App, e.Suite, e.Text = r.App, r.Suite, mask.Text(e.Text)
	e.Exceptions, e.Paths, e.Files = slices.Clone(e.Exceptions), slices.Clone(e.Paths), slices.Clone(e.Files)
	for i, text := range e.Exceptions {
		e.Exceptions[i] = mask.Text(text)
	}
	for i, p := range e.Paths {
		e.Paths[i].Key, e.Paths[i].Path = mask.Text(p.Key), mask.Text(p.Path)
	}
	for i, file := range e.Files {
		e.Files[i].Suite, e.Files[i].Path = r.Suite, mask.Text(file.Path)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.receive(e)
}

// Notice sends something that the user should know, and that is no failure.
func (r Reporter) Notice(text string) { r.Emit(Event{Kind: Notice, Text: text}) }

// Hint sends a notice that may explain why tests failed.
func (r Reporter) Hint(text string) { r.Emit(Event{Kind: Notice, Step: "test", Text: text}) }

// Leftovers names the processes that a command left running, and that were ended for that.
func (r Reporter) Leftovers(who string, processes []string, advice string) {
	if len(processes) > 0 {
		r.Notice("ended what " + who + " left running: " + strings.Join(processes, "; ") + advice)
	}
}

// Refused reports what the guard refused without a violation: how often `ignore` applied, and the paths in the real
// home that read as missing.
func (r Reporter) Refused(ignored int, looks []guard.Written) {
	if ignored > 0 {
		r.Emit(Event{Kind: Ignored, Count: ignored})
	}
	r.Files(LookedInHome, looks)
}

// Files sends a list of files, unless it is empty.
func (r Reporter) Files(kind Kind, files []guard.Written) {
	if len(files) > 0 {
		r.Emit(Event{Kind: kind, Files: files})
	}
}

// A Step is one timed part of a run.
type Step struct {
	// Result is shown when the step ends. LogTail is shown if it fails.
	Result, LogTail string

	waiting atomic.Pointer[string]
}

// WaitFor sets what is shown if the step turns out slow.
func (s *Step) WaitFor(what string) { s.waiting.Store(&what) }

type withoutStepsKey struct{}

// WithoutSteps returns a context in which steps report neither their start nor their end, because they are parts of
// another step.
func WithoutSteps(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutStepsKey{}, true)
}

// Step runs work, reports its progress and classifies its error.
func (r Reporter) Step(ctx context.Context, name string, work func(*Step) error) error {
	s, began := new(Step), time.Now()
	reported := ctx.Value(withoutStepsKey{}) == nil
	if reported {
		r.Emit(Event{Kind: StepBegan, Step: name})
	}
	done := make(chan struct{})
	var ticker sync.WaitGroup
	ticker.Go(func() {
		for pause := slowStep; ; pause = min(time.Since(began), time.Minute) {
			select {
			case <-done:
				return
			case <-time.After(pause):
			}
			if text := s.waiting.Load(); text != nil && *text != "" {
				r.Emit(Event{Kind: StepWaiting, Step: name, Took: time.Since(began), Text: *text})
			}
		}
	})
	err := work(s)
	err = r.classify(ctx, name, err, s.LogTail)
	close(done)
	ticker.Wait()
	if reported {
		r.Emit(Event{Kind: StepEnded, Step: name, Took: time.Since(began), Text: s.Result, Err: err})
	}
	return err
}

// Classify makes err one of the four errors, unless it is one already or only says that ctx has ended.
func (r Reporter) Classify(ctx context.Context, step string, err error) error {
	return r.classify(ctx, step, err, "")
}

func (r Reporter) classify(ctx context.Context, step string, err error, logTail string) error {
	switch {
	case err == nil, ExitCode(err) != 1, errors.As(err, new(*SuiteError)):
		return err
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))):
		return context.Cause(ctx)
	case errors.As(err, new(*keyerr.Error)), errors.As(err, new(*ports.ConfigError)):
		return ConfigErrors(r.App, err)
	}
	if during, ok := errors.AsType[*stepError](err); ok {
		step = during.step
	}
	return &AppError{App: r.App, Step: step, Err: err, LogTail: logTail}
}

// WithTimeout is context.WithTimeoutCause for the time in which this process runs. While Ctrl-Z has stopped the run,
// its apps are stopped too, so at most a second of that pause counts.
func WithTimeout(outer context.Context, limit time.Duration, cause error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(outer)
	go func() {
		for ; limit > 0; limit -= time.Second {
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(limit, time.Second)):
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}
