// Package control defines [Handle], the one interface to a running stack, and carries it over each app's control
// socket. So the code that uses a stack is the same whether this process runs it or another does.
//
// Of the packages that run a stack it imports only event and plan.
package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// A Handle is a running stack. Its methods are safe for concurrent use. harness.App explains most of them.
type Handle interface {
	// Apps describes every app of the stack.
	Apps() []plan.Info
	Env(ctx context.Context, app string) (environ.Vars, error)
	// Restart restarts an app, after its build if rebuild is set.
	Restart(ctx context.Context, app string, rebuild bool) error
	Halt(ctx context.Context, app string) error
	Resume(ctx context.Context, app string) error
	Reset(ctx context.Context) error
	// Converge brings a live stack up to date. progress, which may be nil, gets its steps and notices.
	Converge(ctx context.Context, c Convergence, progress func(event.Event)) error
	Prove(ctx context.Context) error
	Down(ctx context.Context) error
	// Database makes a copy of an app's database. With keep, it lasts until the next reset, and drop does nothing.
	Database(ctx context.Context, app string, keep bool) (dsn string, drop func(), err error)
	Err() error
	Died() <-chan struct{}

	// Watch returns a context that ends with [ErrAlarm] when an app fails, and a function that releases it.
	// A stack of another process tells only of crashes, and not of violations.
	Watch(ctx context.Context) (context.Context, func())
	// Visit keeps the stack from being idle until leave is called. The returned context ends when the stack begins to
	// stop, which then waits a little for leave.
	Visit(ctx context.Context) (_ context.Context, leave func(), err error)
	// Sandbox says how to run a command as the app's own commands run.
	Sandbox(ctx context.Context, app string) (Sandbox, error)
	// Advise adds advice to the violations of such a command.
	Advise(ctx context.Context, app string, violations []guard.Violation) []guard.Violation
	// SuiteFailed saves the evidence of a failure while the apps still run, and returns the end of their merged logs.
	SuiteFailed(ctx context.Context, suite string) (logTail string)
}

// A Convergence asks a stack to converge. harness.ConvergeOptions explains most of its fields.
type Convergence struct {
	// CallerEnv is the environment of the process that asks, or nil.
	CallerEnv []string
	// Restart names an app, or is empty.
	Restart      string
	Start, Reset bool
}

// ErrAlarm is the cause of work that was cancelled because an app failed. The stack reports that failure itself.
var ErrAlarm = errors.New("cut short by a violation or a failed app")

// ErrStopped is in the error of a call that came too late.
var ErrStopped = errors.New("the stack was stopped")

// ErrRemoved is in the error of a call on an app that a stack has converged away from.
var ErrRemoved = errors.New("the app is no longer part of the stack")

// Sandbox is how an app's commands run. The caller of `exec` starts its command itself, because only its own children
// can use its terminal.
type Sandbox struct {
	Dir        string
	Env        []string
	User       *command.User
	Policy     decision.Policy
	Guard      guard.Status
	Tag        uint64
	Exceptions []string
}

// Describe returns the description of one app of a stack.
func Describe(h Handle, app string) plan.Info {
	for _, info := range h.Apps() {
		if info.Name == app {
			return info
		}
	}
	return plan.Info{Name: app}
}

// A reply is the JSON body of an answer on the control socket.
type reply struct {
	plan.Info
	// Needs are all that the app needs, and Others the rest of the stack.
	Needs  []plan.Info  `json:"needs,omitempty"`
	Others []plan.Info  `json:"others,omitempty"`
	Env    environ.Vars `json:"env,omitempty"`
	// Unset names the variables that a client removes from its own environment before it adds Env.
	Unset []string `json:"unset,omitempty"`
	// Error is for any client. From Failures, a Go client makes errors of the original types.
	Error    string    `json:"error,omitempty"`
	ExitCode int       `json:"exitCode,omitempty"`
	Failures []failure `json:"failures,omitempty"`
}

// A report is one line of the answer to a Convergence. Each has an event, except the last, which is the reply.
type report struct {
	reply
	Event *sentEvent `json:"event,omitempty"`
}

// A sentEvent is a step or a notice.
type sentEvent struct {
	Kind            event.Kind
	App, Step, Text string
	Took            time.Duration
	Failure         string
}

func newReply(h Handle, app string, err error) reply {
	r := reply{Info: Describe(h, app), ExitCode: event.ExitCode(err)}
	r.Env, _ = h.Env(context.Background(), app) // an app that has been removed has none
	r.Unset = plan.NewAddresses(h.Apps()).Hidden()
	for _, info := range h.Apps() {
		if slices.Contains(r.NeedNames, info.Name) {
			r.Needs = append(r.Needs, info)
		} else if info.Name != app {
			r.Others = append(r.Others, info)
		}
	}
	if err != nil {
		r.Error = err.Error()
	}
	keyerr.Each(err, func(_ []string, err error) { r.Failures = append(r.Failures, failureOf(err)) })
	return r
}

func (r reply) err() error {
	var errs []error
	for _, f := range r.Failures {
		errs = append(errs, f.err())
	}
	return errors.Join(errs...)
}

type failure struct {
	Isolation *event.IsolationError `json:"isolation,omitempty"`
	App       string                `json:"app,omitempty"`
	Step      string                `json:"step,omitempty"`
	Message   string                `json:"message,omitempty"`
	LogTail   string                `json:"logTail,omitempty"`
	// Config is set for a ConfigError.
	Config bool `json:"config,omitempty"`
}

func failureOf(err error) (f failure) {
	if app, ok := errors.AsType[*event.AppError](err); ok {
		return failure{App: app.App, Step: app.Step, Message: mask.Text(app.Err.Error()), LogTail: app.LogTail}
	}
	if !errors.As(err, &f.Isolation) {
		f.Message, f.Config = err.Error(), errors.As(err, new(*event.ConfigError))
	}
	return f
}

func (f failure) err() error {
	switch {
	case f.Isolation != nil:
		return f.Isolation
	case f.Config:
		return &event.ConfigError{Err: errors.New(f.Message)}
	case f.Step != "":
		return &event.AppError{App: f.App, Step: f.Step, Err: errors.New(f.Message), LogTail: f.LogTail}
	}
	return errors.New(f.Message)
}
