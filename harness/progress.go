package harness

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/mask"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/ports"
)

// A step that takes this long says what it is waiting for, and again each time the wait has doubled.
const slowStep = 2 * time.Second

// A reporter sends the events of one app to the caller.
type reporter struct {
	app string
	// suite is set if the events are those of one of its suites.
	suite   string
	receive func(Event)
	// mu is shared by the apps of a stack.
	mu *sync.Mutex
}

func (r *reporter) emit(e Event) {
	if r.receive == nil {
		return
	}
	e.App, e.Suite, e.Text = r.app, r.suite, mask.Text(e.Text)
	e.Exceptions, e.Paths = policy.MapStrings(e.Exceptions, mask.Text), policy.MapStrings(e.Paths, mask.Text)
	e.Files = policy.MapStrings(e.Files, mask.Text)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.receive(e)
}

func (r *reporter) notice(text string) { r.emit(Event{Kind: Notice, Text: text}) }

// noticeLeftovers names the processes that a command left running, and that were ended for that.
func (r *reporter) noticeLeftovers(who string, result command.Result, advice string) {
	if len(result.Leftovers) > 0 {
		r.notice("ended what " + who + " left running: " + strings.Join(result.Leftovers, "; ") + advice)
	}
}

// refused reports what the guard refused a command without a violation.
func (r *reporter) refused(result command.Result) {
	if result.IgnoredCount > 0 {
		r.emit(Event{Kind: Ignored, Count: result.IgnoredCount})
	}
	looks := slices.Clone(result.Looks)
	for i := range looks {
		looks[i].Suite = r.suite
	}
	if len(looks) > 0 {
		r.emit(Event{Kind: LookedInHome, Files: looks})
	}
}

// A step is one timed part of a run.
type step struct {
	// result is shown when the step ends. tail is the end of the log, shown if the step fails.
	result, tail string

	mu      sync.Mutex
	waiting string
}

// waitFor sets what is shown if the step turns out slow.
func (s *step) waitFor(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = what
}

func (s *step) waitingFor() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting
}

type withoutStepsKey struct{}

// withoutSteps returns a context in which steps report neither their start nor their end, because they are parts of
// another step.
func withoutSteps(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutStepsKey{}, true)
}

// step runs work, reports its progress and classifies its error.
func (r *reporter) step(ctx context.Context, name string, work func(*step) error) error {
	s, began := new(step), time.Now()
	reported := ctx.Value(withoutStepsKey{}) == nil
	if reported {
		r.emit(Event{Kind: StepBegan, Step: name})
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
			if text := s.waitingFor(); text != "" {
				r.emit(Event{Kind: StepWaiting, Step: name, Took: time.Since(began), Text: text})
			}
		}
	})
	err := work(s)
	err = r.classify(ctx, name, err, s.tail)
	close(done)
	ticker.Wait()
	if reported {
		r.emit(Event{Kind: StepEnded, Step: name, Took: time.Since(began), Text: s.result, Err: err})
	}
	return err
}

// classify gives the error of a step one of this package's types, unless it has one or the step was cancelled.
func (r *reporter) classify(ctx context.Context, step string, err error, logTail string) error {
	switch {
	case err == nil, ExitCode(err) != 1, errors.As(err, new(*SuiteError)):
		return err
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))):
		return context.Cause(ctx)
	case errors.As(err, new(*keyerr.Error)), errors.As(err, new(*ports.ConfigError)):
		return configErrors(r.app, err)
	}
	return &AppError{App: r.app, Step: step, Err: err, LogTail: logTail}
}
