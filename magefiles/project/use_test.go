package project

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/harness/services"
)

func specOfDB(t *testing.T, keys string) harness.Spec {
	t.Helper()
	p, err := Load(folderWith(t, "apps:\n  db: {"+keys+"}\n"))
	require.NoError(t, err)
	spec, err := p.App("db")
	require.NoError(t, err)
	spec.Repo = ""
	return spec
}

func TestUseGivesTheSameSpecAsGo(t *testing.T) {
	for _, name := range services.Names() {
		service, _ := services.Lookup(name)
		assert.Equal(t, service.Spec("db", "-a", "b c"), specOfDB(t, "use: "+name+", args: -a 'b c'"))
	}
}

func TestAnAppsOwnKeysWinOverItsService(t *testing.T) {
	spec := specOfDB(t, `use: postgres, run: mine, args: [-x], init: [], user: "", dsn: "pg:$PORT", snapshot: false, `+
		`password: "", ready: {tcp: true}, stop: {grace: 9s}`)
	assert.Equal(t, []string{"mine", "-x"}, spec.Run)
	assert.Empty(t, spec.Init)
	assert.Empty(t, spec.User)
	assert.Zero(t, spec.Snapshot)
	assert.Equal(t, "pg:$PORT", spec.DSN)
	assert.Equal(t, ready.TCP(), spec.Ready)
	assert.Equal(t, 9*time.Second, spec.StopGrace)
	assert.Equal(t, "INT", spec.StopSignal)

	spec = specOfDB(t, "use: rabbitmq, ports: [web, epmd], env: {RABBITMQ_LOGS: x}, ready: {timeout: 5m}")
	assert.Equal(t, []string{"web", "epmd", "dist"}, spec.Ports)
	assert.Subset(t, spec.Env, map[string]string{"RABBITMQ_LOGS": "x", "RABBITMQ_NODE_PORT": "$PORT"})
	assert.Equal(t, services.RabbitMQ("db").Ready, spec.Ready)
}

func TestAPasswordIsTakenAsItIsWritten(t *testing.T) {
	assert.Nil(t, specOfDB(t, "use: redis").Password)
	assert.Equal(t, new(""), specOfDB(t, `use: redis, password: ""`).Password)
	assert.Equal(t, new("$HOME 007"), specOfDB(t, "use: redis, password: $HOME 007").Password)
}

func TestAMistakeInUseGivesOneFault(t *testing.T) {
	for keys, want := range map[string]string{
		"use: mongo":                      `db: use: there is no service "mongo"; did you mean "mongodb"?`,
		"use: oracle":                     "; known: etcd, garage, ",
		"use: [redis]":                    "want the name of a service, found a list",
		"run: x, args: -v":                "db: args: these are for the service that use names",
		"use: redis, platform: {dist: d}": "db: use: platform makes the command too",
		"use: redis, args: $NOPE":         "unknown variable $NOPE",
		"use: etcd, dsn: $HOME":           "db: dsn: unknown variable $HOME",

		"run: x, password: a":                   "db: password: only a service that can ask for a password takes one",
		"use: etcd, password: a":                "db: password: only a service that can ask for a password takes one",
		"use: minio, password: short":           "db: password: this service needs a password of at least 8 characters",
		`use: redis, password: "a\nb"`:          "db: password: a password cannot hold a line break",
		"use: redis, run: ./start.sh":           "neither init nor run starts that program directly",
		"use: postgres, init: ./init.sh":        "the password is given to initdb",
		"use: nats, args: --config=my.conf":     "--config conflicts with the service's password",
		"use: postgres, dsn: port=$PORT":        "db: dsn: this form has no known place for the password",
		"use: minio, env: {MINIO_ROOT_USER: a}": "_USER: the service's login sets this variable; use the key username",
	} {
		faults := faultsOf(t, "apps:\n  db:\n    {"+keys+"}\n")
		if assert.Len(t, faults, 1, keys) {
			assert.Contains(t, faults[0], "scratch.yaml:3: ")
			assert.Contains(t, faults[0], want)
		}
	}
}
