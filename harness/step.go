package harness

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/ports"
)

// A step that takes this long says what it is waiting for, and again each time the wait has doubled.
const slowStep = 2 * time.Second

// A step is one timed part of a run.
type step struct {
	// result is shown when the step ends, and tail if it fails.
	result, tail string

	mu      sync.Mutex
	waiting string
}

func (s *step) waitFor(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = what
}

// step reports the progress of work, and gives its failure a type.
func (a *instance) step(ctx context.Context, name string, work func(*step) error) error {
	s, began := new(step), time.Now()
	a.emit(Event{Kind: StepBegan, Step: name})
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for pause := slowStep; ; pause = min(time.Since(began), time.Minute) {
			select {
			case <-done:
				return
			case <-time.After(pause):
			}
			s.mu.Lock()
			text := s.waiting
			s.mu.Unlock()
			if text != "" {
				a.emit(Event{Kind: StepWaiting, Step: name, Took: time.Since(began), Text: text})
			}
		}
	})
	err := a.typed(ctx, name, work(s), &s.tail)
	close(done)
	reporter.Wait()
	a.emit(Event{Kind: StepEnded, Step: name, Took: time.Since(began), Text: s.result, Err: err})
	return err
}

func (a *instance) typed(ctx context.Context, step string, err error, tail *string) error {
	switch {
	case err == nil, ExitCode(err) != 1, errors.As(err, new(*SuiteError)):
		return err
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))):
		return context.Cause(ctx)
	case errors.As(err, new(*keyerr.Error)), errors.As(err, new(*ports.ConfigError)):
		return configErrors(a.spec.Name, err)
	}
	return &AppError{App: a.spec.Name, Step: step, Err: err, LogTail: *tail}
}

// configErrors makes a ConfigError of each fault that err joins.
func configErrors(app string, err error) error {
	var errs []error
	keyerr.Each(err, func(key []string, err error) { errs = append(errs, &ConfigError{App: app, Key: key, Err: err}) })
	return errors.Join(errs...)
}

func (a *instance) emit(e Event) {
	if a.spec.Progress == nil {
		return
	}
	e.App = a.spec.Name
	a.group.progress.Lock()
	defer a.group.progress.Unlock()
	a.spec.Progress(e)
}

// tail is the end of the log, and says so if the app's last words could not be written.
func (a *instance) tail(from int64) string {
	tail := a.log.Tail(from)
	if a.log.DiskFull() {
		return strings.TrimPrefix(tail+"\n(the disk that holds the root is full)", "\n")
	}
	return tail
}
