package harness_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// fakes is a Runner whose processes are values. Unless told otherwise, an app
// says that it is up and stays, and any other command exits with 0.
type fakes struct {
	mu      sync.Mutex
	history []string
	latest  map[string]*fake
	acts    map[string]func(*fake)
}

func newFakeRunner() *fakes {
	return &fakes{latest: map[string]*fake{}, acts: map[string]func(*fake){}}
}

// newFakes also gives the test a default base and a default repo of its own. In this checkout an app would read git's
// files, which a linked worktree has outside the module.
func newFakes(t *testing.T) *fakes {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("SCRATCH_BASE", t.TempDir())
	t.Setenv("SCRATCH_KEEP", "")
	return newFakeRunner()
}

func (f *fakes) spec(name string, needs ...harness.Spec) harness.Spec {
	s := named(name, needs...)
	s.Runner, s.Guard, s.Ready = f, guard.Env, ready.Log("up")
	return s
}

func (f *fakes) Start(_ context.Context, cmd command.Cmd) (command.Process, error) {
	p := &fake{cmd: cmd, fakes: f, done: make(chan struct{})}
	if cmd.Detached {
		return p, nil
	}
	p.note("start")
	f.mu.Lock()
	f.latest[cmd.Args[0]] = p
	act := f.acts[cmd.Args[0]]
	f.mu.Unlock()
	switch {
	case act != nil:
		go act(p)
	case cmd.Daemon:
		p.say("up")
	default:
		p.exit(0)
	}
	return p, nil
}

func (f *fakes) process(name string) *fake {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest[name]
}

func (f *fakes) happened() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.history)
}

type fake struct {
	cmd    command.Cmd
	fakes  *fakes
	done   chan struct{}
	ended  sync.Once
	mu     sync.Mutex
	result command.Result
}

func (p *fake) note(what string) {
	p.fakes.mu.Lock()
	defer p.fakes.mu.Unlock()
	if !p.cmd.Detached {
		p.fakes.history = append(p.fakes.history, what+" "+p.cmd.Args[0])
	}
}

func (p *fake) say(line string) { fmt.Fprintln(p.cmd.Stdout, line) }

func (p *fake) env(name string) string {
	for _, entry := range p.cmd.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (p *fake) end(code int, stopped bool) {
	p.ended.Do(func() {
		if stopped {
			p.note("stop")
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.result.Code, p.result.Stopped = code, stopped
		close(p.done)
	})
}

func (p *fake) violate(target string) {
	v := guard.Violation{Op: guard.Write, Target: target, Reason: guard.ReasonOutside, Count: 1}
	p.mu.Lock()
	p.result.Violations = append(p.result.Violations, v)
	p.mu.Unlock()
	p.cmd.OnViolation(v)
}

func (p *fake) exit(code int)         { p.end(code, false) }
func (p *fake) Stop()                 { p.end(0, true) }
func (p *fake) PID() int              { return 0 }
func (p *fake) Signal(syscall.Signal) {}
func (p *fake) Done() <-chan struct{} { return p.done }

func (p *fake) Result() command.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.result
	r.Violations = slices.Clone(r.Violations)
	return r
}

func assertNoRoots(t *testing.T) {
	t.Helper()
	roots, err := harness.List()
	assert.NoError(t, err)
	assert.Empty(t, roots)
}
