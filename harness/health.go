package harness

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// health records what has happened to an app so far: its process, its crashes and its other failures.
type health struct {
	app      string
	box      *sandbox.Sandbox
	logs     *logs
	progress *reporter
	// onDown is called after a crash has been recorded.
	onDown func()

	mu sync.Mutex
	// running is the app's process, if it has one.
	running *process
	// failures are crashes, failed steps and failed proofs.
	failures errorSet
}

func (h *health) current() *process {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.running
}

func (h *health) setCurrent(p *process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running = p
}

// record adds a failure, unless the same one is known.
func (h *health) record(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures.add(err)
}

func (h *health) hasFailures() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.failures) > 0
}

// markReady records that the app is ready, so a later exit counts as a crash.
// It reports false if the exit has already been recorded.
func (h *health) markReady(p *process) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	p.ready = !p.recorded
	return p.ready
}

// recordEnd records the result of a process that has ended, and returns an error if it crashed.
// It may be called again, and then only returns that error.
func (h *health) recordEnd(p *process) error {
	result := p.Result()
	h.mu.Lock()
	first := !p.recorded
	if first {
		p.recorded = true
		h.box.Record(result)
		h.progress.refused(result)
		if p.ready && (!result.Stopped || result.Failure != "") {
			cause := fmt.Errorf("died while it was in use: %w", exitError(result))
			p.crash = &AppError{App: h.app, Step: "app", Err: cause, LogTail: h.logs.tail(p.logStart)}
			h.failures = append(h.failures, p.crash)
		}
	}
	crash := p.crash
	h.mu.Unlock()
	if first && crash != nil {
		h.onDown()
	}
	return crash
}

// err joins the app's failures and violations, including those of the running process.
func (h *health) err() error {
	var running []command.Result
	p := h.current()
	if p != nil && p.ended() {
		_ = h.recordEnd(p) // a crash is among the failures below
	} else if p != nil {
		running = append(running, p.Result())
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if p != nil && p.recorded {
		running = nil // it has ended since, and must not count twice
	}
	errs := slices.Clone(h.failures)
	if violations, omitted := h.box.Violations(running...); len(violations)+omitted > 0 {
		errs = append(errs, &IsolationError{App: h.app, Violations: violations, Omitted: omitted})
	}
	return errors.Join(errs...)
}
