package plan

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/ready"
)

func server(name string, needs ...*App) *App {
	ports := []Port{{Key: MainPort, Name: name}}
	return &App{Name: name, Kind: Server, Prefix: "FLEET", Scheme: "http", Needs: needs, Ports: ports}
}

func describe(t *testing.T, a *App, port int) Info {
	t.Helper()
	info, err := a.Describe("/b/"+a.Name, map[string]int{MainPort: port})
	require.NoError(t, err)
	return info
}

func TestAStackListsEachAppOnceAfterItsNeeds(t *testing.T) {
	db := server("db")
	web := server("web", server("api", db), server("worker", db))
	var names []string
	for _, a := range web.Stack() {
		names = append(names, a.Name)
	}
	assert.Equal(t, []string{"db", "api", "worker", "web"}, names)
	assert.Equal(t, []string{"api", "worker", "db"}, web.NeedNames())
}

func TestCommandsAreThoseOfTheAppsOwnSandbox(t *testing.T) {
	command := func(key string) Command { return Command{Key: []string{key}, Words: []string{key}, OfSoftware: true} }
	a := &App{Build: command("build"), Run: command("run"), Init: []Command{command("init")}}
	assert.True(t, a.RunsOnlySoftware())

	a.Ready = ready.Command("ping")
	var keys []string
	for c := range a.Commands() {
		keys = append(keys, strings.Join(c.Key, "."))
	}
	assert.Equal(t, []string{"run", "init", "ready.command"}, keys)
	assert.False(t, a.RunsOnlySoftware())

	changed := a.WithSetup(func(c Command) []string { return append(slices.Clone(c.Words), "-v") })
	assert.Equal(t, []string{"init", "-v"}, changed.Init[0].Words)
	assert.Equal(t, []string{"init"}, a.Init[0].Words, "a plan never changes")
}

func TestANameThatTwoAppsGiveHasNoValueNotEvenTheCallers(t *testing.T) {
	first, second := describe(t, server("a-b"), 1), describe(t, server("a_b"), 2)
	cache := describe(t, server("cache"), 3)
	first.Clients = map[string]string{"PGPORT": "1", "PGHOST": "here", "PGSERVICE": "", "CACHE_PORT": "1"}
	second.Clients = map[string]string{"PGPORT": "2"}
	stack := NewAddresses([]Info{first, second, cache})

	assert.Equal(t, environ.Vars{
		"CACHE_PORT": "3", "CACHE_URL": "mine", "CACHE_ROOT": "/b/cache", "PGHOST": "here",
	}, stack.AddTo(environ.Vars{"CACHE_URL": "mine"}))
	for _, name := range []string{"A_B_PORT", "PGPORT", "PGSERVICE", "SCRATCH_DSN", "SCRATCH_PORT_ADMIN"} {
		assert.True(t, stack.Hides(name), name)
	}
	for _, name := range []string{"CACHE_PORT", "SCRATCH_BASE", "TOKEN"} {
		assert.False(t, stack.Hides(name), name)
	}
}

func TestASuiteGetsItsAppsAddressesAndEnvButNotItsHome(t *testing.T) {
	db := server("db")
	web := server("web", db)
	db.DSN, web.Env = "db://127.0.0.1:$PORT", map[string]string{"DATABASE": "$DB_DSN", "HOME": "/elsewhere"}
	self := describe(t, web, 2)
	stack := NewAddresses([]Info{describe(t, db, 1), self})
	self.OwnEnv = web.OwnEnv(func(name string) (string, bool) { return "value of " + name, true })

	vars := web.SuiteVariables(self, stack, "/repo")
	assert.Equal(t, []string{"http://127.0.0.1:2", "db://127.0.0.1:1", "value of DATABASE"},
		[]string{vars["SCRATCH_URL"], vars["DB_DSN"], vars["DATABASE"]})
	assert.NotContains(t, vars, "HOME")
	assert.Equal(t, []string{"TOKEN"}, Access{Pass: []string{"DB_PORT", "TOKEN", "DATABASE"}}.PassWithout(vars.Lookup))
}

func TestTheURLOfAServiceWithoutHTTPIsItsDSNAndIsShownWithoutThePassword(t *testing.T) {
	for dsn, shown := range map[string]string{
		"postgres://me@127.0.0.1:$PORT/db?sslmode=disable": "postgres://me@127.0.0.1:1/db?sslmode=disable",
		"me@tcp(127.0.0.1:$PORT)/db":                       "me@tcp(127.0.0.1:1)/db",
		"amqp://me:${PASSWORD_URL:-guest}@127.0.0.1:$PORT": "amqp://me@127.0.0.1:1",
		"port=$PORT password=$PASSWORD":                    "port=1 password=",
	} {
		db := server("db")
		db.DSN, db.Login, db.Password, db.Software.NoHTTP = dsn, &Login{User: "me"}, new("se@cr/et"), true
		info := describe(t, db, 1)
		assert.Equal(t, shown, info.BaseURL)
		assert.Equal(t, info.DSN, info.Addresses()["DB_URL"])

		db.Software.NoHTTP = false
		assert.Equal(t, "http://127.0.0.1:1", describe(t, db, 1).Addresses()["DB_URL"])
	}
}

func TestASuitesErrorGetsTheKeyThatTheFileHas(t *testing.T) {
	for want, s := range map[string]Suite{
		"suite: bad":         {Key: []string{"suite"}, Short: true},
		"suites.ui.run: bad": {Key: []string{"suites", "ui"}},
	} {
		assert.EqualError(t, s.Locate(keyerr.At(errors.New("bad"), "run")), want)
	}
}

func TestTheCallersValueOfAnAddressThatANeededAppSetsIsHidden(t *testing.T) {
	api := server("api")
	api.Env = map[string]string{
		"DATABASE_URL": "postgres://localhost:${DB_PORT}/api", "DATA": "$SCRATCH_ROOT/data",
		"PATH": "$SCRATCH_ROOT/bin:$PATH", "HOME": "$SCRATCH_ROOT", "NODE_ENV": "test",
	}
	stack := Outlines(server("web", api).Stack())
	for name := range api.Env {
		assert.Equal(t, name == "DATABASE_URL" || name == "DATA", stack.Hides(name), name)
	}
}
