package project

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/internal/joined"
)

// faultsOf gives each fault without the folder of its file.
func faultsOf(t *testing.T, text string) []string {
	dir := folderWith(t, text)
	p, err := Load(dir)
	if err == nil {
		err = p.Check()
	}
	require.Equal(t, 2, harness.ExitCode(err), "%v", err)
	var faults []string
	for _, fault := range joined.Split(err) {
		faults = append(faults, strings.TrimPrefix(fault.Error(), dir+string(filepath.Separator)))
	}
	return faults
}

func TestAFaultNamesItsFileLineAndCause(t *testing.T) {
	const app = "apps:\n  web:\n    run: web\n"
	const rule = "test:\n  programs:\n    git:\n      run: git log\n"
	for _, c := range []struct {
		text  string
		line  int
		cause string
	}{
		{"apps:\n  web:\n\trun: web\n", 3, "a tab indents this line"},
		{"apps:\n  web:\n    run:\u00a0web\n    dir: ui\n", 3, "a no-break space"},
		{app + "    run: again\n", 4, `duplicate key "run", first given on line 3`},
		{app + "---\n" + app, 4, "a second document"},
		{"- a\n- b\n", 1, "found a list"},
		{"policy: standard\n", 1, `unknown key "policy"; did you mean test.policy?`},
		{app + "gurad: env\n", 4, `unknown key "gurad"; did you mean "guard"?`},
		{"apps:\n  web:\n    rnu: web\n", 3, `did you mean "run"?`},
		{app + "    ready:\n      timeout: 30\n", 5, "the duration 30 has no unit; write 30s"},
		{app + "    stop: {grace: -1s}\n", 4, "above zero"},
		{app + "    stop:\n      signal: GENTLY\n", 5, "GENTLY"},
		{app + "    ready: {tcp: false}\n", 4, "give http, log or command"},
		{app + "    ready: {tcp: maybe}\n", 4, "neither true nor false"},
		{app + "    ready:\n      log: '('\n", 5, "missing closing )"},
		{app + "    guard: strong\n", 4, `want auto or kernel or hook or landlock or env, found "strong"`},
		{app + "    port: 70000\n", 4, "65535"},
		{app + "    allow:\n      connect:\n        - 127.0.0.1:80\n        - 127.0.0.1:70000\n", 7, "70000"},
		{app + "    ports:\n      - a-b\n      - a_b\n", 6, "A_B"},
		{app + "    homes:\n      a: scratch\n      b: shard\n", 6, "shard"},
		{app + "    fixtures:\n      ../out: data\n", 5, "../out"},
		{app + "    toolchains: [cobol]\n", 4, "cobol"},
		{app + "    env: A=1\n", 4, "want a map"},
		{app + "    suite: a 'b\n", 4, "quote is never closed"},
		{app + "    suite: |\n      a\n      --flag\n", 4, `the line "--flag" would run as a command of its own`},
		{app + "  db: {use: redis, args: --bind *}\n", 4, "no shell reads these arguments"},
		{app + "  db: {use: redis, run: a && b, args: -v}\n", 4, "run is a script"},
		{app + "    suite: ''\n", 4, "the command is empty"},
		{app + "    init: [migrate, --up]\n", 4, "each item is a whole command"},
		{app + "    platform: {server: s, product: p, vault: v}\n", 3, "platform makes the command"},
		{app + "    needs:\n      - dbb\n  db: {run: db}\n", 5, `there is no app "dbb"; did you mean "db"?`},
		{app + "    needs: [web]\n", 4, "cycle: web -> web"},
		{app + "  a-b: {run: x}\n  a_b: {run: x}\n", 5, "both give the variable DEV_PORT_A_B"},
		{app + "    ports: [ui]\n  web_ui: {run: x}\n", 5, "both give the variable DEV_PORT_WEB_UI"},
		{app + "  ../x:\n    run: x\n", 4, "../x"},
		{app + "  idle:\n    dir: x\n", 4, "run"},
		{app + "prefix: a b\n", 4, "a b"},
		{rule + "      from: [nobody]\n", 5, "nobody"},
		{rule + "      sha256: abc\n", 5, "64"},
		{rule + "      sha256:\n", 5, "the pin is empty"},
		{rule + "      sha256: ''\n", 5, "the pin is empty"},
		{rule + "      sha256: {}\n", 5, "the pin is empty"},
		{rule + "      sha256: {lib.sh: }\n", 5, "64"},
		{"test:\n  suites:\n    py:\n      lease: ['...']\n", 3, "run"},
		{"test:\n  suites:\n    py:\n      run: pytest\n      packages: [x]\n", 5, `unknown key "packages"`},
	} {
		t.Run(c.cause, func(t *testing.T) {
			faults := faultsOf(t, c.text)
			require.Len(t, faults, 1)
			assert.Regexp(t, fmt.Sprintf(`^scratch\.yaml:%d: `, c.line), faults[0])
			assert.Contains(t, faults[0], c.cause)
		})
	}
}

func TestEveryFaultIsReportedOnceInTheOrderOfTheFile(t *testing.T) {
	faults := faultsOf(t, `test: {leese: [./...]}
apps:
  a: {run: a, needs: [db]}
  b: {run: b "log, needs: [db]}
  db: {run: db, homes: {data: elsewhere}}
`)
	require.Len(t, faults, 3)
	for i, start := range []string{"scratch.yaml:1: unknown key", "scratch.yaml:4: b: run:",
		"scratch.yaml:5: db: homes.data:"} {
		assert.Contains(t, faults[i], start)
	}
}

func TestOnlyPortsThatAppsHaveCanClash(t *testing.T) {
	for _, keys := range []string{"kind: job, run: x", "kind: worker, run: x", "needs: db"} {
		p := load(t, fmt.Sprintf("apps:\n  db: {run: x}\n  db-seed: {%s}\n  db_seed: {%[1]s}\n", keys))
		assert.NoError(t, p.Check(), keys)
		appSpec(t, p, "db_seed")
	}
	faults := faultsOf(t, "apps:\n  a-b: {kind: job, run: x, ports: c}\n  a_b: {kind: job, run: x, ports: c}\n")
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0], `scratch.yaml:3: a_b: port: the ports "a-b-c" and "a_b-c" both give`)
}

func TestAVariableMustBeInEveryWholeStackThatHoldsItsApp(t *testing.T) {
	const apps = "apps:\n  db: {run: x $WEB_URL}\n  web: {run: x, needs: db}\n"
	assert.NoError(t, load(t, apps).Check())
	faults := faultsOf(t, apps+"  api: {run: x, needs: db}\n  cron: {run: x, needs: db}\n")
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0], "scratch.yaml:2: db: run: unknown variable $WEB_URL")
	_, err := load(t, apps).App("db")
	assert.ErrorContains(t, err, "web is not in the stack of db")
}

func TestABadValueStopsOnlyWhatUsesIt(t *testing.T) {
	p := load(t, "apps:\n  good: {run: a}\n  bad: {run: a 'b}\n  above: {run: a, needs: bad}\n")
	appSpec(t, p, "good")
	_, err := p.Test()
	assert.NoError(t, err)
	_, err = p.App("above")
	assert.ErrorContains(t, err, "scratch.yaml:3: bad: run:")
	_, err = p.App("godo")
	assert.ErrorContains(t, err, `has no app "godo"; did you mean "good"?`)
}

func TestFaultsFoundAtRunTimeGetTheirLine(t *testing.T) {
	p := load(t, `guard: kernel
apps:
  web:
    platform:
      server: ./server
      product: notes
      vault: missing
test:
  lease:
    - ./a::TestA
    - ./b::TestB
  suites:
    py: {run: pytest}
`)
	fault := func(app string, key ...string) error {
		return &harness.ConfigError{App: app, Key: key, Err: errors.New("bad")}
	}
	for line, err := range map[int]error{
		1:  p.LocateApp(fault("web", "guard")),
		5:  p.LocateApp(fault("web", "run")),
		7:  p.LocateApp(fault("web", "fixtures", "vault")),
		11: p.LocateTest(errors.Join(errors.New("other"), fault("", "lease", "1"))),
		13: p.LocateTest(fault("py", "run")),
	} {
		assert.ErrorContains(t, err, fmt.Sprintf("%s:%d: ", p.File, line))
		assert.Equal(t, 2, harness.ExitCode(err))
	}
	assert.EqualError(t, p.LocateApp(fault("web")), "web: bad", "a fault in a variable has no line")
	assert.NoError(t, p.LocateApp(nil))
}
