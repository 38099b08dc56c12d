package harness_test

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/ready"
)

func start(t *testing.T, spec harness.Spec) *harness.App {
	t.Helper()
	app, err := harness.Start(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() { _ = app.Stop(t.Context()) })
	return app
}

func TestARunStartsEverythingThroughTheRunnerInOrder(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	f, log := newFakes(t), new(strings.Builder)
	spec := f.spec("web")
	spec.Build, spec.Init = []string{"make"}, [][]string{{"seed"}}
	spec.Suites, spec.Log = []harness.Suite{{Run: []string{"test", "$SCRATCH_PORT"}, Unguarded: true}}, log
	var steps []string
	spec.Progress = func(e harness.Event) {
		if e.Kind == harness.StepEnded {
			steps = append(steps, e.Step)
		}
	}
	require.NoError(t, harness.Run(t.Context(), spec, harness.SuiteOptions{Args: []string{"-v"}}))

	assert.Equal(t, []string{"start make", "start seed", "start web", "start test", "stop web"}, f.happened())
	assert.Equal(t, []string{"root", "build", "init", "boot", "suite", "stop"}, steps)
	for name, guarded := range map[string]bool{"make": false, "seed": true, "web": true, "test": false} {
		assert.Equal(t, guarded, f.process(name).cmd.Policy != nil, name)
	}
	assert.Equal(t, []string{"test", f.process("web").env("PORT"), "-v"}, f.process("test").cmd.Args)
	assert.Equal(t, "up\n", log.String())
	assertNoRoots(t)
}

func TestNeedsBootOnceTogetherAndStopInReverse(t *testing.T) {
	f := newFakes(t)
	var both sync.WaitGroup
	both.Add(2)
	// Neither gets ready until the other has started.
	meet := func(p *fake) { both.Done(); both.Wait(); p.say("up") }
	f.acts["api"], f.acts["worker"] = meet, meet
	db := f.spec("db")
	app := start(t, f.spec("web", f.spec("api", db), f.spec("worker", db)))

	api, need := f.process("api"), app.Need("db")
	assert.Equal(t, []string{need.BaseURL(), need.Root(), strconv.Itoa(need.Port())},
		[]string{api.env("DB_URL"), api.env("DB_ROOT"), api.env("DB_PORT")})
	assert.ElementsMatch(t, []int{need.Port(), app.Need("worker").Port(), app.Port()}, api.cmd.Policy.Peers)
	assert.Nil(t, app.Need("nothing"))

	require.NoError(t, need.Stop(t.Context()))
	require.NoError(t, app.Stop(t.Context()))
	require.NoError(t, app.Stop(t.Context()))
	history := f.happened()
	assert.Equal(t, "start db", history[0])
	assert.Equal(t, []string{"start web", "stop web"}, history[3:5])
	assert.ElementsMatch(t, []string{"stop worker", "stop api"}, history[5:7])
	assert.Equal(t, []string{"stop db"}, history[7:])
	assertNoRoots(t)
}

func TestAFailedNeedStopsAllThatStarted(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	f, booting := newFakes(t), make(chan struct{})
	f.acts["slow"] = func(*fake) { close(booting) }
	f.acts["api"] = func(p *fake) { <-booting; p.say("no schema"); p.exit(1) }
	_, err := harness.Start(t.Context(), f.spec("web", f.spec("slow"), f.spec("api", f.spec("db"))))

	var failure *harness.AppError
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, []string{"api", "boot", "no schema"}, []string{failure.App, failure.Step, failure.LogTail})
	assert.EqualError(t, err, failure.Error(), "the others are not blamed")
	assert.ElementsMatch(t, []string{"start slow", "start db", "start api", "stop slow", "stop db"}, f.happened())
	assertNoRoots(t)
}

func TestACancelledStartReturnsTheCauseAndLeavesNothing(t *testing.T) {
	f, cause := newFakes(t), errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	f.acts["web"] = func(*fake) { cancel(cause) }
	_, err := harness.Start(ctx, f.spec("web", f.spec("db")))
	assert.EqualError(t, err, "interrupted")
	assert.ErrorIs(t, err, cause)
	assert.Equal(t, []string{"start db", "start web", "stop web", "stop db"}, f.happened())
	assertNoRoots(t)
}

func TestWithStopsTheAppAfterAPanic(t *testing.T) {
	f := newFakes(t)
	assert.PanicsWithValue(t, "boom", func() {
		_ = harness.With(t.Context(), f.spec("web"), func(*harness.App) error { panic("boom") })
	})
	assert.Equal(t, []string{"start web", "stop web"}, f.happened())
	assertNoRoots(t)
}

func TestARestartKeepsRootAndPortsAndWaitsForItsOwnLog(t *testing.T) {
	f := newFakes(t)
	spec := f.spec("web")
	spec.Init = [][]string{{"seed"}}
	app := start(t, spec)
	first := f.process("web")
	require.NoError(t, app.Restart(t.Context()))
	assert.Equal(t, first.cmd.Env, f.process("web").cmd.Env)
	assert.Equal(t, []string{"start seed", "start web", "stop web", "start web"}, f.happened())
	require.NoError(t, app.Err())

	f.acts["web"] = func(p *fake) { p.say("locked"); p.exit(1) }
	require.ErrorContains(t, app.Restart(t.Context()), "| locked")
	<-app.Died()
	assert.Equal(t, 4, harness.ExitCode(app.Stop(t.Context())))
	assert.ErrorContains(t, app.Restart(t.Context()), "was stopped")
}

func TestAStopCutsARestartShort(t *testing.T) {
	f, booting := newFakes(t), make(chan struct{})
	app, result := start(t, f.spec("web")), make(chan error)
	f.acts["web"] = func(*fake) { close(booting) }
	go func() { result <- app.Restart(context.Background()) }()
	<-booting
	require.NoError(t, app.Stop(t.Context()))
	assert.ErrorContains(t, <-result, "was stopped")
	assert.Equal(t, []string{"start web", "stop web", "start web", "stop web"}, f.happened())
}

func TestViolationsAreAnnouncedOnceAndCountedAcrossRestarts(t *testing.T) {
	f, announced := newFakes(t), 0
	spec := f.spec("web", f.spec("db"))
	spec.Progress = func(e harness.Event) {
		if e.Kind == harness.Violated && e.App == "db" && e.Violation.Advice != "" {
			announced++
		}
	}
	app := start(t, spec)
	f.process("db").violate("/srv/x")
	assert.Equal(t, 3, harness.ExitCode(app.Err()))
	require.NoError(t, app.Need("db").Restart(t.Context()))
	f.process("db").violate("/srv/x")

	var isolation *harness.IsolationError
	require.ErrorAs(t, app.Stop(t.Context()), &isolation)
	require.Len(t, isolation.Violations, 1)
	assert.Equal(t, 2, isolation.Violations[0].Count)
	assert.Equal(t, "db", isolation.Violations[0].App)
	assert.Equal(t, 1, announced)
}

// hasty is a Runner whose program violates before Start has returned, so that no Result ever holds the violation.
type hasty struct {
	*fakes
	program string
}

func (h *hasty) Start(ctx context.Context, cmd command.Cmd) (command.Process, error) {
	if cmd.Detached || cmd.Args[0] != h.program { // the janitor starts beside the test
		return h.fakes.Start(ctx, cmd)
	}
	cmd.OnViolation(guard.Violation{Op: guard.Write, Target: "/srv/x", Reason: guard.ReasonOutside, Count: 1})
	<-ctx.Done()
	return nil, context.Cause(ctx)
}

func TestAViolationThatCutsItsOwnStartShortCounts(t *testing.T) {
	for _, program := range []string{"prepare", "web", "probe"} {
		f := newFakes(t)
		spec := f.spec("web")
		spec.Runner, spec.Init, spec.Ready = &hasty{f, program}, [][]string{{"prepare"}}, ready.Command("probe")
		_, err := harness.Start(t.Context(), spec)
		assert.ErrorContains(t, err, "write /srv/x", program)
		assert.Equal(t, 3, harness.ExitCode(err), program)
		assertNoRoots(t)
	}

	f := newFakes(t)
	spec, runner := f.spec("web"), &hasty{fakes: f}
	spec.Runner = runner
	app := start(t, spec)
	runner.program = "web"
	assert.Equal(t, 3, harness.ExitCode(app.Restart(t.Context())))
	assert.Equal(t, 3, harness.ExitCode(app.Stop(t.Context())))
}

func TestTheDeathOfANeedEndsTheSuite(t *testing.T) {
	f := newFakes(t)
	f.acts["test"] = func(*fake) { f.process("db").exit(0) }
	err := harness.Run(t.Context(), withSuites(f.spec("web", f.spec("db")), "test"), harness.SuiteOptions{})
	assert.ErrorContains(t, err, "db: app: died")
	assert.Equal(t, 4, harness.ExitCode(err))
	assert.Equal(t, []string{"stop test", "stop web"}, f.happened()[3:])
}

func TestAnAttachedAppActsLikeTheStartedOne(t *testing.T) {
	f := newFakes(t)
	t.Setenv("SCRATCH_CONTROL", "")
	_, err := harness.Attach()
	require.ErrorIs(t, err, harness.ErrNotAttached)

	spec := f.spec("web", f.spec("db"))
	spec.Ports, spec.Homes = []string{"admin"}, map[string]string{"data": "./var/data"}
	started := start(t, spec)
	t.Setenv("SCRATCH_CONTROL", started.Control())
	app, err := harness.Attach()
	require.NoError(t, err)
	assert.Equal(t, started.BaseURL(), app.BaseURL())
	assert.Equal(t, started.Ports(), app.Ports())
	assert.Equal(t, started.Path("var", "data"), app.Home("data"))

	require.NoError(t, errors.Join(app.Stop(t.Context()), app.Need("db").Restart(t.Context())))
	require.NoError(t, errors.Join(app.Prove(t.Context()), app.Err()))
	assert.Equal(t, []string{"stop db", "start db"}, f.happened()[2:])

	f.process("web").violate("/srv/x")
	f.process("db").exit(1)
	<-app.Died()
	assert.EqualError(t, app.Err(), started.Err().Error())
	assert.ErrorAs(t, app.Err(), new(*harness.IsolationError))
	assert.ErrorAs(t, app.Err(), new(*harness.AppError))

	require.Error(t, started.Stop(t.Context()))
	assert.ErrorContains(t, app.Restart(t.Context()), "may have ended")
}

func TestFixturesAreCopiedAndTemplatesExpanded(t *testing.T) {
	f := newFakes(t)
	spec := f.spec("web")
	spec.Repo, spec.Dir = t.TempDir(), "$SCRATCH_ROOT/work"
	require.NoError(t, os.WriteFile(spec.Repo+"/conf", []byte("port $PORT costs $$5"), 0o644))
	spec.Fixtures, spec.Templates = map[string]string{"home/raw": "conf"}, map[string]string{"etc/app.conf": "conf"}
	app := start(t, spec)
	for place, want := range map[string]string{
		"home/raw":     "port $PORT costs $$5",
		"etc/app.conf": "port " + strconv.Itoa(app.Port()) + " costs $5",
	} {
		got, err := os.ReadFile(app.Path(place))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	assert.Equal(t, app.Path("work"), f.process("web").cmd.Dir)
	assert.DirExists(t, app.Path("work"))
}
