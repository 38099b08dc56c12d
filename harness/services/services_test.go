package services

import (
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/stack/password"
)

func TestEveryFileGivesAValidSpecWithNoExceptions(t *testing.T) {
	for _, name := range Names() {
		service, ok := Lookup(name)
		require.True(t, ok)
		spec := service.Spec("db")
		assert.NoError(t, spec.Check(), name)
		assert.Contains(t, spec.DSN, "127.0.0.1:$PORT", name)
		assert.Contains(t, spec.Software.Programs[0], spec.Run[0], name)
		assert.NotEmpty(t, spec.Software.Install, name)
		assert.Zero(t, spec.Allow, name)
		assert.Zero(t, spec.Ignore, name)
	}
}

func TestEveryLoginUsesOnlyKnownVariables(t *testing.T) {
	known := environ.Vars(password.Forms("secret"))
	known["PORT"], known["LOGIN"] = "1", "/login"
	known["PORT_RPC"], known["SCRATCH_ROOT"], known["DATABASE"], known["USERNAME"] = "2", "/root", "shop", "shop"
	for _, name := range Names() {
		service, _ := Lookup(name)
		login := service.Spec("db").Login
		if login == nil {
			assert.Contains(t, []string{"etcd", "memcached"}, name, "any other service can ask for a password")
			continue
		}
		for _, texts := range []map[string]string{login.Files, login.Env, login.Clients} {
			_, err := expand.Words(slices.Collect(maps.Values(texts)), known.Lookup)
			assert.NoError(t, err, name)
		}
		_, err := regexp.Compile(login.Pattern)
		assert.NoError(t, err, name)
	}
}

func TestEachFunctionGivesItsService(t *testing.T) {
	for name, function := range map[string]func(string, ...string) harness.Spec{
		"postgres": Postgres, "mariadb": MariaDB, "redis": Redis, "mongodb": MongoDB, "etcd": Etcd, "nats": NATS,
		"mosquitto": Mosquitto, "memcached": Memcached, "rabbitmq": RabbitMQ, "s3": S3, "mysql": MySQL,
	} {
		service, ok := Lookup(name)
		require.True(t, ok, name)
		want := service.Spec("db")
		want.Run = append(want.Run, "--more")
		assert.Equal(t, want, function("db", "--more"))
	}
}

func TestAChangeToOneSpecDoesNotReachTheNext(t *testing.T) {
	service, _ := Lookup("postgres")
	changed := service.Spec("a")
	changed.Run[0], changed.Env["TZ"] = "other", "CET"
	assert.Equal(t, Postgres("a"), service.Spec("a"))
	assert.Equal(t, "UTC", Postgres("a").Env["TZ"])
}

func TestLookupKnowsOnlyTheNames(t *testing.T) {
	for _, name := range []string{"", "Postgres", "../data/postgres", "postgres.yaml"} {
		_, ok := Lookup(name)
		assert.False(t, ok, name)
	}
}

func TestTheInstallCommandIsForAManagerThatTheMachineHas(t *testing.T) {
	packages := map[string]string{"dnf": "a-server", "conda": "a"}
	for want, machine := range map[string][]string{
		"sudo dnf install a-server":               {"conda", "dnf"},
		"micromamba create -n a -c conda-forge a": {"apt-get", "micromamba"},
		"sudo dnf install a-server, or conda create -n a -c conda-forge a, or " +
			"micromamba create -n a -c conda-forge a": {"apt-get"},
	} {
		assert.Equal(t, want, installCommand(packages, func(p string) bool { return slices.Contains(machine, p) }))
	}
}

func TestASettingThatAServiceCannotHonourIsAnError(t *testing.T) {
	for want, change := range map[string]func(*harness.Spec){
		"database: this service does not support": func(s *harness.Spec) { *s = Redis("db"); s.Database = "a" },
		"username: this service does not support": func(s *harness.Spec) { *s = Redis("db"); s.Username = "a" },
		"seed: this service does not support":     func(s *harness.Spec) { *s = Etcd("db"); s.Seed = []string{"a"} },
		"version: only a service takes":           func(s *harness.Spec) { *s = harness.Spec{Name: "a", Version: "1"} },
		`"latest" is not the start of a version`:  func(s *harness.Spec) { s.Version = "latest" },
		`"a\"b" cannot be this name`:              func(s *harness.Spec) { s.Database = `a"b` },
		"use the key database":                    func(s *harness.Spec) { s.Env["POSTGRES_DB"] = "shop" },
	} {
		spec := Postgres("db")
		change(&spec)
		assert.ErrorContains(t, spec.Check(), want)
	}
}
