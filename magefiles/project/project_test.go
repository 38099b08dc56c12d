package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/harness/safetest"
)

func folderWith(t testing.TB, text string) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "scratch.yaml"), []byte(text), 0o644))
	return dir
}

func load(t *testing.T, text string) *Project {
	p, err := Load(folderWith(t, text))
	require.NoError(t, err)
	return p
}

func appSpec(t *testing.T, p *Project, name string) harness.Spec {
	spec, err := p.App(name)
	require.NoError(t, err)
	return spec
}

const everyAppKey = `
guard: landlock
prefix: ACME
apps:
  db: {run: [db, ~, 010], guard: env}
  web:
    needs: db
    build: go build -o $SCRATCH_BUILD/ .
    init: [migrate up, [seed, "two words"]]
    run: web --port $PORT
    suite: npx playwright test
    dir: web
    port: web-e2e
    ports: [admin]
    fixtures: {uploads: testdata/uploads}
    templates: {web.conf: testdata/web.conf}
    homes: {models: shared, state: }
    env: {MODE: test}
    pass: [RUST_LOG]
    toolchains: [node]
    user: nobody
    ready: {http: /healthz, timeout: 90s}
    paths: {url: /api/paths, skip: [dist]}
    stop: {signal: INT, grace: 250ms}
    allow: {read: [/opt/fonts], write: web/.cache, connect: ["127.0.0.1:9000"], bind: ["127.0.0.1:9001"],
      signal: [nginx]}
    ignore: {call: [io_uring_setup]}
`

func TestEveryKeyOfAnAppReachesItsSpec(t *testing.T) {
	p := load(t, everyAppKey)
	assert.Equal(t, []string{"db", "web"}, p.Apps())
	assert.Equal(t, harness.Spec{
		Name: "web", Repo: p.Dir, Dir: "web", Prefix: "ACME", Guard: guard.Landlock,
		Needs: []harness.Spec{
			{Name: "db", Repo: p.Dir, Prefix: "ACME", Guard: guard.Env, Run: []string{"db", "~", "010"}},
		},
		Build: []string{"go", "build", "-o", "$SCRATCH_BUILD/", "."}, Init: [][]string{
			{"migrate", "up"}, {"seed", "two words"},
		},
		Run: []string{"web", "--port", "$PORT"}, Suite: []string{"npx", "playwright", "test"},
		Port: "web-e2e", Ports: []string{"admin"},
		Fixtures: map[string]string{"uploads": "testdata/uploads"}, Templates: map[string]string{
			"web.conf": "testdata/web.conf",
		},
		Homes: map[string]string{"models": "shared", "state": ""}, Env: map[string]string{"MODE": "test"},
		Pass: []string{"RUST_LOG"}, Toolchains: []string{"node"}, User: "nobody",
		Ready: ready.HTTP("/healthz"), ReadyTimeout: 90 * time.Second, Paths: "/api/paths", SkipPaths: []string{"dist"},
		StopSignal: "INT", StopGrace: 250 * time.Millisecond,
		Allow: guard.Rules{Read: []string{"/opt/fonts"}, Write: []string{"web/.cache"},
			Connect: []string{"127.0.0.1:9000"}, Bind: []string{"127.0.0.1:9001"}, Signal: []string{"nginx"}},
		Ignore: guard.Rules{Call: []string{"io_uring_setup"}},
	}, appSpec(t, p, "web"))
}

func TestEveryKeyOfTheTestsReachesItsSpec(t *testing.T) {
	digest := strings.Repeat("ab", 32)
	p := load(t, strings.ReplaceAll(`
guard: env
test:
  packages: [./pkg/...]
  sources: ["${OTHER:-../other}"]
  lease: ["./desk::TestApprove"]
  programs:
    checker: {run: scripts/check.sh --out <fixture>, sha256: DIGEST, children: any, descriptors: any, pass: "*"}
    history: {run: git log -- <source>, from: [checker], sha256: {lib.sh: DIGEST}}
  suites:
    py: {run: pytest -m "not slow", toolchains: python, guard: kernel}
`, "DIGEST", digest))
	spec, err := p.Test()
	require.NoError(t, err)
	assert.Equal(t, safetest.Spec{
		Repo: p.Dir, Guard: guard.Env, Packages: []string{"./pkg/..."}, Sources: []string{"${OTHER:-../other}"},
		Lease: []string{"./desk::TestApprove"},
		Programs: []guard.Program{
			{Name: "checker", Run: []string{"scripts/check.sh", "--out", "<fixture>"}, SHA256: digest,
				AnyChildren: true, AnyDescriptors: true, Pass: []string{"*"}},
			{Name: "history", Run: []string{"git", "log", "--", "<source>"}, From: []string{"checker"},
				Pins: map[string]string{"lib.sh": digest}},
		},
	}, spec)
	spec, err = p.Suite("py")
	require.NoError(t, err)
	assert.Equal(t, safetest.Spec{Name: "py", Repo: p.Dir, Guard: guard.Kernel,
		Run: []string{"pytest", "-m", "not slow"}, Toolchains: []string{"python"}}, spec)
}

func TestTestsAndSuitesGetTheAppsThatTheyNeed(t *testing.T) {
	p := load(t, `
apps:
  db: {run: db}
  migrate: {kind: job, needs: db, run: migrate $DB_URL $CACHE_URL}
  cache: {run: cache}
  bad: {run: x, homes: {a: b}}
test:
  needs: [migrate, cache]
  suites:
    py: {run: pytest, needs: db}
    typo: {run: x, needs: [db, cach]}
    broken: {run: x, needs: bad}
`)
	spec, err := p.Test()
	require.NoError(t, err)
	require.Len(t, spec.Needs, 2)
	assert.Equal(t, []harness.Spec{appSpec(t, p, "db")}, spec.Needs[0].Needs)
	assert.Equal(t, appSpec(t, p, "cache"), spec.Needs[1])
	spec, err = p.Suite("py")
	require.NoError(t, err)
	assert.Equal(t, []harness.Spec{appSpec(t, p, "db")}, spec.Needs)
	_, err = p.Suite("typo")
	assert.ErrorContains(t, err, `scratch.yaml:11: typo: needs.1: there is no app "cach"; did you mean "cache"?`)
	_, err = p.Suite("broken")
	assert.ErrorContains(t, err, "scratch.yaml:6: bad: homes.a: ")
	assert.NotContains(t, p.Check().Error(), "CACHE_URL", "the tests have both apps in one stack")
	err = p.LocateTest(&harness.ConfigError{App: "db", Key: []string{"run"}, Err: os.ErrNotExist})
	assert.ErrorContains(t, err, "scratch.yaml:3: db: run: ")
}

func TestPlatformFillsInTheCommandAndTheEndpoint(t *testing.T) {
	spec := appSpec(t, load(t, `
apps:
  backup:
    platform: {server: ./server, product: notes, vault: v, schedule: 1s, paths: /where, args: [--quiet]}
    homes: {backups: scratch}
`), "backup")
	assert.Equal(t, "./server", spec.Run[0])
	assert.Subset(t, spec.Run, []string{"--product", "notes", "--backup-schedule", "1s", "--quiet"})
	assert.Equal(t, "/where", spec.Paths)
	assert.Equal(t, map[string]string{"vault": "v"}, spec.Fixtures)
	assert.Equal(t, map[string]string{"backups": "scratch"}, spec.Homes)
}

func TestChangingASpecLeavesTheProjectAlone(t *testing.T) {
	p := load(t, everyAppKey)
	spec := appSpec(t, p, "web")
	spec.Run[0], spec.Init[0][0], spec.Env["MODE"], spec.Allow.Read[0], spec.Needs[0].Run[0] = "x", "x", "x", "x", "x"
	spec = appSpec(t, p, "web")
	assert.NotContains(t,
		[]string{spec.Run[0], spec.Init[0][0], spec.Env["MODE"], spec.Allow.Read[0], spec.Needs[0].Run[0]}, "x")
}

func TestTheFileIsFoundFromAFolderBelow(t *testing.T) {
	dir := folderWith(t, "apps: {web: {run: web}}")
	below := filepath.Join(dir, "a", "b")
	require.NoError(t, os.MkdirAll(below, 0o755))
	p, err := Load(below)
	require.NoError(t, err)
	assert.Equal(t, dir, appSpec(t, p, "web").Repo)
}

func TestWithoutAFileTestsRunAndAppsPointToInit(t *testing.T) {
	p, err := Load(t.TempDir())
	require.NoError(t, err)
	spec, err := p.Test()
	require.NoError(t, err)
	assert.Equal(t, safetest.Spec{Repo: p.Dir}, spec)
	_, err = p.App("web")
	assert.ErrorContains(t, err, "scratch init")
	assert.Equal(t, 2, harness.ExitCode(err))
}
