package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// A record is one line of SCRATCH_REPORT. Its lists are never null.
type record struct {
	Name           string            `json:"name"`
	Kind           string            `json:"kind"`
	Started        time.Time         `json:"started"`
	Seconds        float64           `json:"seconds"`
	Guard          guard.Level       `json:"guard"`
	GuardWhy       string            `json:"guardWhy,omitempty"`
	GuardCaveat    string            `json:"guardCaveat,omitempty"`
	Policy         guard.Strictness  `json:"policy,omitempty"`
	Learning       bool              `json:"learning,omitempty"`
	Unguarded      []string          `json:"unguardedSuites,omitempty"`
	Steps          []step            `json:"steps"`
	Paths          []provenPath      `json:"paths"`
	Exceptions     []string          `json:"exceptions"`
	Violations     []guard.Violation `json:"violations"`
	Omitted        int               `json:"omitted,omitempty"`
	Learned        []guard.Violation `json:"learned"`
	HomeWrites     []guard.Written   `json:"homeWrites"`
	CheckoutWrites []guard.Written   `json:"checkoutWrites"`
	HomeLooks      []guard.Written   `json:"homeLooks"`
	Ignored        int               `json:"ignored"`
	NotPassed      []string          `json:"variablesNotPassed"`
	SuitesNotRun   []string          `json:"suitesNotRun"`
	ModulesNotRun  []string          `json:"modulesNotRun"`
	NeedsUnused    bool              `json:"needsUnused,omitempty"`
	Problems       []string          `json:"problems"`
	Errors         []string          `json:"errors"`
	Outcome        string            `json:"outcome"`
	ExitCode       int               `json:"exitCode"`
}

type step struct {
	App     string  `json:"app,omitempty"`
	Suite   string  `json:"suite,omitempty"`
	Step    string  `json:"step"`
	Seconds float64 `json:"seconds"`
	Failed  bool    `json:"failed,omitempty"`
}

type provenPath struct {
	App string `json:"app"`
	harness.StatePath
}

// Outcome names an exit code.
func Outcome(code int) string {
	if names := [...]string{"passed", "failed", "misconfigured", "violated", "crashed"}; code < len(names) {
		return names[code]
	}
	return "interrupted"
}

// Record writes the run as one line of JSON, in one call, so that parallel runs
// can share a file that is open for appending.
func (r *Run) Record(w io.Writer, err error, code int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, status := splitError(err), r.status()
	rec := record{
		Name: cmp.Or(r.App, r.Suite, r.Title()), Kind: "test",
		Started: r.started.UTC(), Seconds: time.Since(r.started).Seconds(),
		Guard: status.Level, GuardWhy: status.Why, GuardCaveat: status.Caveat,
		Policy: r.policy, Learning: r.Learning, Unguarded: r.unguarded,
		Steps: append([]step{}, r.steps...), Paths: []provenPath{}, Exceptions: []string{},
		Violations: append([]guard.Violation{}, f.violations...), Omitted: f.omitted,
		Learned:        append([]guard.Violation{}, r.learned...),
		HomeWrites:     append([]guard.Written{}, r.homeWrites...),
		CheckoutWrites: append([]guard.Written{}, r.checkoutWrites...),
		Problems:       append([]string{}, f.problems...), Errors: []string{},
		HomeLooks: append([]guard.Written{}, r.limits.looks...), Ignored: r.limits.ignored,
		NotPassed: append([]string{}, r.limits.notPassed...), SuitesNotRun: append([]string{}, r.Suites...),
		ModulesNotRun: append([]string{}, r.limits.modulesNotRun...), NeedsUnused: r.limits.needsUnused,
		Outcome: OutcomeOf(err, code), ExitCode: code,
	}
	switch {
	case r.Verb != "":
		rec.Kind = r.Verb
	case r.App != "":
		rec.Kind = "app"
	case r.Suite != "":
		rec.Kind = "suite"
	}
	for _, p := range r.proofs {
		rec.Exceptions = append(rec.Exceptions, p.exceptions...)
		for _, path := range p.paths {
			rec.Paths = append(rec.Paths, provenPath{App: p.name, StatePath: path})
		}
	}
	for _, err := range f.others {
		rec.Errors = append(rec.Errors, err.Error())
	}
	return JSON(w, rec)
}

// JSON writes a value as one line, in one call.
func JSON(w io.Writer, value any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}

// CommandError is an exit code other than 0 from the command of exec or shell. The run exits with that code.
type CommandError struct {
	Title string
	Code  int
}

func (e *CommandError) Error() string { return fmt.Sprintf("%s: exit code %d", e.Title, e.Code) }

// OutcomeOf is [Outcome], for a code that may be a command's and so has none of the usual meanings.
func OutcomeOf(err error, code int) string {
	if command, ok := errors.AsType[*CommandError](err); ok && command.Code == code && harness.ExitCode(err) != 3 {
		return Outcome(1)
	}
	return Outcome(code)
}
