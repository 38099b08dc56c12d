package harness_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/scratchkit/scratchkit/harness"
)

// A booting stack is held by Up, and waits in the boot of web until the test lets it go on.
type booting struct {
	*fakes
	// db is attached to the need, which is ready by then.
	db     *harness.App
	goOn   func()
	ready  chan *harness.App
	result chan error
}

func boot(ctx context.Context, t *testing.T) *booting {
	t.Helper()
	gate, waiting := make(chan struct{}), make(chan struct{})
	b := &booting{fakes: newFakes(t), ready: make(chan *harness.App, 1), result: make(chan error, 1)}
	b.goOn = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(b.goOn)
	isWaiting := sync.OnceFunc(func() { close(waiting) })
	b.acts["web"] = func(p *fake) {
		isWaiting()
		select {
		case <-gate:
			p.say("up")
		case <-p.done:
		}
	}
	db := b.spec("db")
	db.Snapshot = &harness.Snapshot{Inputs: []string{"go.mod"}}
	spec := b.spec("web", b.of(harness.Job, "seed", db))
	spec.Repo = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(spec.Repo, "go.mod"), nil, 0o600))
	go func() {
		b.result <- harness.Up(ctx, spec, harness.UpOptions{Ready: func(a *harness.App) { b.ready <- a }})
	}()
	select {
	case <-waiting:
	case err := <-b.result:
		require.FailNow(t, "the stack ended early", err)
	}
	t.Setenv("SCRATCH_CONTROL", filepath.Join(b.process("db").env("SCRATCH_ROOT"), ".scratchkit", "control"))
	var err error
	b.db, err = harness.Attach()
	require.NoError(t, err)
	return b
}

func TestAResetDuringTheBootWaitsForIt(t *testing.T) {
	b, reset := boot(t.Context(), t), make(chan error)
	go func() { reset <- b.db.Reset(t.Context()) }()
	require.NoError(t, b.db.Err(), "a question is answered at once")
	assert.NotContains(t, b.happened(), "stop web")
	b.goOn()
	require.NoError(t, <-reset)
	history := b.happened()
	assert.Equal(t, []string{"start web", "stop web", "stop db", "start db", "start seed", "start web"},
		history[len(history)-6:])
	require.NoError(t, b.db.Down(t.Context()))
	require.NoError(t, <-b.result)
}

func TestADownDuringTheBootStopsIt(t *testing.T) {
	b := boot(t.Context(), t)
	require.NoError(t, b.db.Down(t.Context()))
	assertNoRoots(t)
	assert.ErrorContains(t, <-b.result, "the stack was stopped")
	assert.Empty(t, b.ready)
}

func TestCallsInAnyOrderAndAtOnceLeaveNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for seed := range uint64(25) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			b := boot(ctx, t)
			target := b.db
			if seed%3 == 0 { // in this process, once the stack is up
				b.goOn()
				target = <-b.ready
			}
			calls := []func(context.Context) error{
				target.Reset, target.Reset, target.Restart, target.Restart, target.Rebuild, target.Prove, target.Down,
				target.Stop, func(context.Context) error { return target.Err() },
			}
			var callers sync.WaitGroup
			for range 3 {
				order := random.Perm(len(calls))[:3]
				callers.Go(func() {
					for _, i := range order {
						// A call may come too late, which is a failure of the app and never one of tests.
						if err := calls[i](t.Context()); err != nil {
							assert.Equal(t, 4, harness.ExitCode(err), err)
							assert.NotContains(t, err.Error(), "cannot ")
						}
					}
				})
			}
			callers.Go(b.goOn)
			callers.Wait()
			interrupt()
			<-b.result
			assertNoRoots(t)
			running := map[string]int{}
			for _, what := range b.happened() {
				var verb, name string
				_, _ = fmt.Sscan(what, &verb, &name)
				running[name] += map[string]int{"start": 1, "stop": -1}[verb]
				if name != "seed" {
					require.Contains(t, []int{0, 1}, running[name], "%s runs twice: %v", name, b.happened())
				}
			}
			assert.Zero(t, running["web"]+running["db"], b.happened())
		})
	}
}

func TestCheckTakesAChainOfAnyLength(t *testing.T) {
	const length = 5000
	chain := make([]harness.Spec, length)
	for i := range chain {
		chain[i] = named("a" + strconv.Itoa(i))
		if i > 0 {
			chain[i].Needs = chain[i-1 : i]
		}
	}
	require.NoError(t, chain[length-1].Check())
	chain[0].Needs = chain[length-1:]
	assert.ErrorContains(t, chain[length-1].Check(), "in a cycle")
}
