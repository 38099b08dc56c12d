package harness_test

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// of is spec for a kind that needs no probe.
func (f *fakes) of(kind harness.Kind, name string, needs ...harness.Spec) harness.Spec {
	s := f.spec(name, needs...)
	s.Kind, s.Ready = kind, ready.Probe{}
	return s
}

func (f *fakes) group(name string, needs ...harness.Spec) harness.Spec {
	s := f.of("", name, needs...)
	s.Run = nil
	return s
}

func TestAJobEndsBeforeWhatNeedsItAndOnlyServersHavePorts(t *testing.T) {
	f := newFakes(t)
	f.acts["migrate"] = func(p *fake) { p.note("end"); p.exit(0) }
	app := start(t, f.group("all", f.of(harness.Worker, "mailer", f.of(harness.Job, "migrate", f.spec("db")))))
	assert.Equal(t, []string{"start db", "start migrate", "end migrate", "start mailer"}, f.happened())
	for _, one := range []*harness.App{app, app.Need("mailer"), app.Need("migrate")} {
		assert.Empty(t, one.Ports(), one.Name())
		assert.Empty(t, one.BaseURL(), one.Name())
	}
	mailer := f.process("mailer")
	assert.Empty(t, mailer.env("PORT")+mailer.env("MIGRATE_URL"))
	assert.Equal(t, app.Need("db").BaseURL(), mailer.env("DB_URL"))
	assert.NotNil(t, f.process("migrate").cmd.Policy)

	require.NoError(t, app.Need("migrate").Restart(t.Context()))
	require.NoError(t, app.Prove(t.Context()))
	assert.Equal(t, []string{"start migrate", "end migrate"}, f.happened()[4:])
	require.NoError(t, app.Restart(t.Context()))
	assert.Equal(t, []string{"stop db", "start db", "stop mailer", "start mailer"}, f.happened()[6:])

	f.process("mailer").exit(0)
	<-app.Died()
	assert.ErrorContains(t, app.Stop(t.Context()), "mailer: app: died")
	assertNoRoots(t)
}

func TestAJobThatFailsOrNeverEndsStopsTheStack(t *testing.T) {
	for says, act := range map[string]func(*fake){
		"migrate: job: migrate: exit code 7": func(p *fake) { p.say("no table"); p.exit(7) },
		"migrate: job: still running after":  func(*fake) {},
	} {
		f := newFakes(t)
		f.acts["migrate"] = act
		job := f.of(harness.Job, "migrate", f.spec("db"))
		if strings.Contains(says, "still") {
			job.ReadyTimeout = time.Millisecond
		}
		_, err := harness.Start(t.Context(), f.spec("web", job))
		assert.ErrorContains(t, err, says)
		assert.Equal(t, 4, harness.ExitCode(err))
		assert.NotContains(t, f.happened(), "start web")
		assertNoRoots(t)
	}
}

func TestEveryAppBuildAndSuiteGetsEveryAddress(t *testing.T) {
	f := newFakes(t)
	db := f.spec("db")
	db.Ports, db.Build = []string{"admin"}, []string{"make", "$WEB_URL"}
	db.Env = map[string]string{"ORIGIN": "$WEB_URL"}
	web := f.spec("web", f.spec("api", db))
	web.Scheme, web.Suites = "https", []harness.Suite{{Run: []string{"test", "$DB_PORT_ADMIN"}, Unguarded: true}}
	require.NoError(t, harness.Run(t.Context(), web, harness.SuiteOptions{}))

	url, admin := "https://127.0.0.1:"+f.process("web").env("PORT"), f.process("db").env("PORT_ADMIN")
	for _, name := range []string{"make", "db", "api", "web", "test"} {
		p := f.process(name)
		assert.Equal(t, []string{url, admin}, []string{p.env("WEB_URL"), p.env("DB_PORT_ADMIN")}, name)
		assert.Equal(t, f.process("api").env("SCRATCH_ROOT"), p.env("API_ROOT"), name)
	}
	assert.Equal(t, url, f.process("db").env("ORIGIN"))
	port, _ := strconv.Atoi(f.process("web").env("PORT"))
	assert.Contains(t, f.process("db").cmd.Policy.Peers, port)
}

func TestTheStacksAddressesAndTheAppsEnvReplaceTheCallersValues(t *testing.T) {
	f := newFakes(t)
	for _, name := range []string{"DB_URL", "DB_PORT", "DATABASE", "A_B_PORT", "SCRATCH_DSN", "TOKEN"} {
		t.Setenv(name, "the caller's")
	}
	twin, otherTwin := f.spec("a-b"), f.spec("a_b")
	otherTwin.Port = "other"
	web := f.spec("web", f.spec("api", f.spec("db", twin), otherTwin), f.spec("cache", f.spec("fleet")))
	web.Needs[1].Prefix = "ACME"
	web.Build, web.Pass = []string{"make", "$DATABASE"}, []string{"DB_PORT"}
	web.Suites = []harness.Suite{{Run: []string{"test"}, Unguarded: true}}
	web.Env = map[string]string{"DATABASE": "${DB_URL:-sqlite}", "WEB_URL": "mine"}
	require.NoError(t, harness.Run(t.Context(), web, harness.SuiteOptions{}))

	port := f.process("db").env("PORT")
	url := "http://127.0.0.1:" + port
	for _, name := range []string{"make", "web", "test"} {
		p := f.process(name)
		assert.Equal(t, []string{port, url, url, "mine"},
			[]string{p.env("DB_PORT"), p.env("DB_URL"), p.env("DATABASE"), p.env("WEB_URL")}, name)
		assert.Empty(t, p.env("A_B_PORT")+p.env("SCRATCH_DSN"), "%s gets an address of another stack", name)
	}
	assert.Equal(t, "the caller's", f.process("make").env("TOKEN"))
	assert.Equal(t, "the caller's", f.process("test").env("TOKEN"))
	assert.Equal(t, f.process("web").env("SCRATCH_ROOT"), f.process("web").env("FLEET_ROOT"))
	assert.Equal(t, f.process("a-b").env("PORT"), f.process("db").env("A_B_PORT"))
}

func TestAnAttachedNeedListsOnlyItsOwnNeeds(t *testing.T) {
	f := newFakes(t)
	started := start(t, f.spec("web", f.spec("api", f.spec("db")), f.spec("cache")))
	t.Setenv("SCRATCH_CONTROL", started.Control())
	app, err := harness.Attach()
	require.NoError(t, err)
	assert.Len(t, app.Needs(), 3)
	assert.Equal(t, []*harness.App{app.Need("db")}, app.Need("api").Needs())
	assert.Empty(t, app.Need("cache").Needs())
}

func TestAHaltedAppKeepsItsDataAndIsNoFailure(t *testing.T) {
	f, ctx := newFakes(t), t.Context()
	started := start(t, f.group("all", f.spec("web", f.of(harness.Job, "migrate", f.spec("db")))))
	t.Setenv("SCRATCH_CONTROL", started.Control())
	attached, err := harness.Attach()
	require.NoError(t, err)
	for _, all := range []*harness.App{started, attached} {
		db, port, seen := all.Need("db"), all.Need("db").Port(), len(f.happened())
		since := func() (news []string) {
			news, seen = f.happened()[seen:], len(f.happened())
			return news
		}
		require.NoError(t, os.WriteFile(db.Path("rows"), nil, 0o600))
		require.NoError(t, errors.Join(db.Halt(ctx), db.Halt(ctx), all.Prove(ctx), all.Err()))
		assert.Equal(t, []string{"stop db"}, since())
		assert.True(t, db.Halted())
		require.NoError(t, errors.Join(db.Resume(ctx), db.Resume(ctx)))
		assert.Equal(t, []string{"start db"}, since())
		assert.False(t, db.Halted())
		assert.Equal(t, strconv.Itoa(port), f.process("db").env("PORT"))
		assert.FileExists(t, db.Path("rows"))

		require.NoError(t, errors.Join(all.Halt(ctx), all.Resume(ctx)))
		assert.Equal(t, []string{"stop web", "stop db", "start db", "start web"}, since())
		assert.ErrorContains(t, all.Need("migrate").Halt(ctx), "a job has no process")

		require.NoError(t, errors.Join(db.Halt(ctx), all.Reset(ctx)))
		assert.False(t, db.Halted())
		assert.NoFileExists(t, db.Path("rows"))
	}
	require.NoError(t, started.Need("web").Halt(ctx))
	assert.NoError(t, started.Stop(ctx))
	assertNoRoots(t)
}
