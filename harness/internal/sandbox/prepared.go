package sandbox

import (
	"context"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// Prepared is the sandbox of a [Job] that cannot start yet. Its root is made, its guard level tried and its toolchains
// found in the background. A nil Prepared holds no sandbox.
type Prepared struct {
	timer *time.Timer
	once  sync.Once
	box   *Sandbox
}

// Prepare begins after a delay. spec and dir must be those of the job, which may add Pass and Progress. The caller must
// call Dismiss.
func Prepare(ctx context.Context, spec Spec, dir string, delay time.Duration) *Prepared {
	if spec.Keep != root.KeepNever {
		return nil // a KILL would keep the root of a job that never ran
	}
	spec.Test, spec.JanitorFirst = true, true
	p := new(Prepared)
	prepare := func() {
		s := New(ctx, spec)
		s.Dir = dir
		if s.MakeRoot(ctx) == nil && s.makeHome(ctx, Additions{}) == nil {
			p.box = s
		} else {
			_ = s.Close(false) // the job tries again, and reports the error
		}
	}
	p.timer = time.AfterFunc(delay, func() { p.once.Do(prepare) })
	return p
}

// take returns the sandbox at its first call. It waits for one that is being made, and returns nil if none was begun.
func (p *Prepared) take() (s *Sandbox) {
	if p != nil {
		p.timer.Stop()
		p.once.Do(func() {})
		s, p.box = p.box, nil
	}
	return s
}

// Dismiss removes the sandbox if no job has used it.
func (p *Prepared) Dismiss() {
	if s := p.take(); s != nil {
		_ = s.Close(false) // or else the next sweep removes the root
	}
}
