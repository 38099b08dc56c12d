package harness_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/ready"
)

func named(name string, needs ...harness.Spec) harness.Spec {
	return harness.Spec{Name: name, Run: []string{name}, Needs: needs}
}

func TestCheckBlamesTheSettingAtFault(t *testing.T) {
	type spec = harness.Spec
	type m = map[string]string
	for _, c := range []struct {
		key, says string
		change    func(*spec)
	}{
		{"name", "cannot be a name", func(s *spec) { s.Name = "../x" }},
		{"prefix", "cannot start", func(s *spec) { s.Prefix = "a b" }},
		{"run", "no command", func(s *spec) { s.Run = nil }},
		{"run", "$PROT", func(s *spec) { s.Run = []string{"web", "$PROT"} }},
		{"init.1", "empty", func(s *spec) { s.Init = [][]string{{"seed"}, {}} }},
		{"build", "closing brace", func(s *spec) { s.Build = []string{"${X"} }},
		{"ports.0", "first port", func(s *spec) { s.Ports = []string{"default"} }},
		{"ports.1", "PORT_A_B", func(s *spec) { s.Ports = []string{"a-b", "a_b"} }},
		{"homes.a", "not a kind of home", func(s *spec) { s.Homes = m{"a": "sharde"} }},
		{"homes.a", "not a place inside", func(s *spec) { s.Homes = m{"a": "./../x"} }},
		{"homes.a_b", "FLEET_A_B_DIR", func(s *spec) { s.Homes = m{"a-b": "", "a_b": ""} }},
		{"fixtures./etc/x", "not a place inside", func(s *spec) { s.Fixtures = m{"/etc/x": "x"} }},
		{"fixtures.~/x", "home/", func(s *spec) { s.Fixtures = m{"~/x": "x"} }},
		{"templates..scratchkit/marker", "own folder", func(s *spec) { s.Templates = m{".scratchkit/marker": "x"} }},
		{"ready.log", "missing closing", func(s *spec) { s.Ready = ready.Log("(") }},
		{"ready.command", "$NOPE", func(s *spec) { s.Ready = ready.Command("$NOPE") }},
		{"paths", "starts with /", func(s *spec) { s.Paths = "api/paths" }},
		{"stop.signal", "SOFTLY", func(s *spec) { s.StopSignal = "SOFTLY" }},
		{"guard", "not a guard level", func(s *spec) { s.Guard = "strict" }},
		{"toolchains.0", "not a toolchain", func(s *spec) { s.Toolchains = []string{"cobol"} }},
		{"kind", "not a kind", func(s *spec) { s.Kind = "cron" }},
		{"scheme", "not a scheme", func(s *spec) { s.Scheme = "ftp" }},
		{"run", "$PORT", func(s *spec) { s.Kind, s.Run = harness.Worker, []string{"web", "$PORT"} }},
		{"ready", "no port", func(s *spec) { s.Kind, s.Ready = harness.Worker, ready.HTTP("/") }},
		{"ready", "exits with 0", func(s *spec) { s.Kind, s.Ready = harness.Job, ready.Log("done") }},
		{"paths", "no port", func(s *spec) { s.Kind, s.Paths = harness.Job, "/paths" }},
		{"build", "only a group", func(s *spec) { s.Run, s.Needs, s.Build = nil, []spec{named("db")}, s.Run }},
		{"ready.status.1", "200 to 599", func(s *spec) {
			s.Ready = ready.HTTPWith("/", ready.HTTPOptions{Status: []int{200, 20}})
		}},
		{"ready.headers.a b", "not the name", func(s *spec) {
			s.Ready = ready.HTTPWith("/", ready.HTTPOptions{Headers: m{"a b": ""}})
		}},
		{"ready.headers", "$TOKEN", func(s *spec) {
			s.Ready = ready.HTTPWith("/", ready.HTTPOptions{Headers: m{"Authorization": "$TOKEN"}})
		}},
		{"needs.0", "FLEET_ROOT", func(s *spec) { s.Needs = []spec{named("fleet")} }},
		{"needs.0", "web -> db -> web", func(s *spec) { s.Needs = []spec{named("db", named("web"))} }},
		{"needs.1", "two different apps", func(s *spec) {
			s.Needs = []spec{named("db"), {Name: "db", Run: []string{"other"}}}
		}},
		{"port", "DEV_PORT_WEB_ADMIN", func(s *spec) {
			s.Ports, s.Needs = []string{"admin"}, []spec{named("web_admin")}
		}},
	} {
		s := named("web")
		c.change(&s)
		var fault *harness.ConfigError
		err := s.Check()
		if assert.ErrorAs(t, err, &fault, c.says) {
			assert.Equal(t, c.key, strings.Join(fault.Key, "."))
			assert.ErrorContains(t, fault, c.says)
			assert.NotContains(t, err.Error(), "\n", "one fault, one message")
		}
	}
}

func TestCheckKnowsEveryVariableThatAnAppGets(t *testing.T) {
	db := named("my-db")
	db.Ports = []string{"peer"}
	s := named("café", db, named("cache", db))
	s.Prefix, s.Ports, s.Pass = "acme", []string{"admin"}, []string{"RUST_LOG"}
	s.Homes, s.Env = map[string]string{"data": harness.Shared}, map[string]string{"MODE": "test"}
	s.Run = strings.Fields("$SCRATCH_BUILD $SCRATCH_REPO $HOME $TMPDIR $PORT $PORT_ADMIN $ACME_ROOT" +
		" $ACME_DATA_DIR $MODE $RUST_LOG $MY_DB_URL $MY_DB_PORT_PEER ${X:-y} $$")
	assert.NoError(t, s.Check())
}

func TestACycleThroughSharedSlicesEnds(t *testing.T) {
	apps := []harness.Spec{named("a"), named("b")}
	apps[0].Needs, apps[1].Needs = apps[1:], apps[:1]
	_, err := harness.Start(t.Context(), apps[0])
	require.ErrorContains(t, err, "a -> b -> a")
	assert.Equal(t, 2, harness.ExitCode(err))
}

func TestIsolationWinsTheExitCode(t *testing.T) {
	var err error
	for _, c := range []struct {
		add  error
		want int
	}{
		{nil, 0}, {&harness.SuiteError{}, 1}, {&harness.AppError{}, 4},
		{&harness.ConfigError{}, 2}, {&harness.IsolationError{}, 3},
	} {
		err = errors.Join(err, c.add)
		assert.Equal(t, c.want, harness.ExitCode(err))
	}
}

func ExampleSpec_Check() {
	spec := harness.Spec{Name: "notes", Run: []string{"./notes"}, Fixtures: map[string]string{"vault": ""}}
	fmt.Println(spec.Check())
	// Output: notes: fixtures.vault: name the file or folder to copy there
}
