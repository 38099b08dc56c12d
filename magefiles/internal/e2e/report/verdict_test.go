//go:build integration && linux

package report

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func finalLine(r world.Result) string {
	text := strings.TrimSpace(r.Stderr)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

type limits struct {
	Ignored                                         int
	VariablesNotPassed, SuitesNotRun, ModulesNotRun []string
	HomeLooks                                       []guard.Written
}

func withLimits(t *testing.T, w *world.World, args ...string) (r world.Result, found limits) {
	t.Helper()
	file := w.Write(w.Dir+"/report.jsonl", "")
	r = with(w, "SCRATCH_REPORT="+file, args...)
	require.NoError(t, json.Unmarshal([]byte(w.Read(file)), &found), "%s", r)
	return r, found
}

func TestAPassSaysWhatItDoesNotCoverEvenWhenCached(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, fmt.Sprintf(`
const earlyName = "EARLY_URL"
var early = os.Getenv(earlyName)
func TestSkips(t *testing.T) {
	if os.Getenv("TEST_DATABASE_URL") + os.Getenv("NEVER_SET") + os.Getenv("GIVEN") + early == "given" { t.Skip() }
}
func TestIgnored(t *testing.T) { os.ReadFile(%[1]q); os.ReadFile(%[1]q) }
func TestLooks(t *testing.T) { os.Stat(%[2]q) }
`, w.Path("~/notes.txt"), w.Path("~/.myapp")))
		w.Files(map[string]string{
			"scratch.yaml":    "test: {pass: [GIVEN], ignore: {read: [~/notes.txt]}, suites: {py: {run: 'true'}}}\n",
			"sub/go.mod":      "module example.com/sub\n",
			"sub/sub_test.go": "package sub\n",
		})
		w.Env["TEST_ARGS"], w.Env["GIVEN"], w.Env["EARLY_URL"] = "-vet=off", "given", "early-value"

		_, found := withLimits(t, w, "test")
		assert.Equal(t, []string{"EARLY_URL"}, found.VariablesNotPassed)

		w.Env["TEST_DATABASE_URL"] = "late-value"
		for args, want := range map[string]string{"./...": "(cached)", "-count=1": "ok "} {
			r, found := withLimits(t, w, "test", "--", args)
			r.Expect(0, want, "test.pass", ".myapp").Lacks("early-value", "late-value")
			assert.Contains(t, finalLine(r), ", but ignore refused 2 accesses; variables not passed: EARLY_URL, "+
				"TEST_DATABASE_URL; suites not run: py; modules not run: ./sub")
			require.Len(t, found.HomeLooks, 1)
			assert.Equal(t, "TestLooks", found.HomeLooks[0].Test)
			found.HomeLooks = nil
			assert.Equal(t, limits{
				Ignored: 2, VariablesNotPassed: []string{"EARLY_URL", "TEST_DATABASE_URL"},
				SuitesNotRun: []string{"py"}, ModulesNotRun: []string{"./sub"},
			}, found)
		}

		// Another selection of tests must not change what the first one's pass says.
		w.Scratch("test", "--", "-v", "-run=Skips").Expect(0, "nothing was proven").Lacks("ignore refused")
		w.Scratch("test").Expect(0, "ignore refused 2 accesses")
	})
}

func TestWhatIgnoreRefusesIsCountedForAppsAndTheirSuites(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("read.sh", "read line < "+w.Path("~/notes.txt")+"; exec \"$@\"\n")
		w.Write("scratch.yaml", `
apps:
  web:
    kind: job
    ignore: &ignore {read: [~/notes.txt]}
    init: [sh read.sh true]
    run: sh read.sh true
    suites:
      api: {run: sh read.sh true, ignore: *ignore}
      ui: {run: "true"}
`)
		r, found := withLimits(t, w, "run", "web:api")
		assert.Contains(t, finalLine(r.Expect(0)), "ignore refused 3 accesses; suites not run: web:ui")
		assert.Equal(t, 3, found.Ignored)
		r.Lacks("suite web:api: isolation proven")
	})
}

func TestWithoutGoTestsTheSuitesRun(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "test: {packages: []}\n")
		w.Scratch("test").Expect(2, "no test ran", "test.suites")
		w.Write("scratch.yaml", "test: {suites: {a: {run: 'false'}, b: {run: echo second}}}\n")
		assert.Contains(t, finalLine(w.Scratch("test").Expect(1, "second")), "did not pass: a")
		assert.Contains(t, finalLine(w.Scratch("test", "b").Expect(0).Lacks("proven")), "suites not run: a")
	})
}

func TestAllowWriteOpensPathsForOneRun(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{
			"scratch.yaml": "test: {suites: {s: {run: sh update.sh}}}\n",
			"update.sh":    "echo $1 > data/a; echo $1 > 'data/$b'\n", "data/a": "old\n", "data/$b": "old\n",
		})
		w.Scratch("test", "s", "--", "refused").Expect(3)
		args := []string{"scratch", "test", "s", "--allow-write", "a", "--allow-write=$b", "--", "flag"}
		w.Do(world.Cmd{Args: args, Dir: w.Path("data")}).Expect(0)
		assert.Equal(t, "flag\nflag\n", w.Read("data/a")+w.Read("data/$b"))
		with(w, "SCRATCH_ALLOW_WRITE=data", "test", "s", "--", "variable").Expect(0)
		w.Scratch("test", "s", "--", "refused").Expect(3)
		assert.Equal(t, "variable\n", w.Read("data/a"))
		w.Scratch("test", "s", "--allow-write", "data/**").Expect(2, "--allow-write: ").Lacks("scratch.yaml:")
	})
}

func TestPassedValuesAreMaskedAndSavedFilesKeepTheirModes(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		const secret = "s3cr3t-t0ken"
		w.Write("leak.sh", `echo "token $TOKEN"; cd "$SCRATCH_ROOT"; : > i.html; : > '[id].html'; chmod 640 '[id].html'
umask 77; : > key; eval "$1"`)
		w.Write("scratch.yaml", fmt.Sprintf(`
apps:
  fails:
    pass: [TOKEN]
    init: [[sh, leak.sh, "false", $TOKEN]]
    run: "true"
    artifacts: ["[id].html", key]
  strays: {kind: job, pass: [TOKEN], run: [touch, %s/$TOKEN]}
  live: {kind: worker, pass: [TOKEN], run: [sh, leak.sh, exec sleep 600], ready: {log: token}}
`, w.Home))
		report, summary := w.Write(w.Dir+"/report", ""), w.Write(w.Dir+"/summary", "")
		w.Env["TOKEN"], w.Env["SCRATCH_REPORT"], w.Env["SCRATCH_ARTIFACTS"] = secret, report, w.Path("out")
		w.Env["GITHUB_ACTIONS"], w.Env["GITHUB_STEP_SUMMARY"] = "true", summary

		w.Scratch("run", "fails", "--", "true").Expect(4, "token ***", "false ***").Lacks(secret)
		assert.Equal(t, "token ***\n", w.Read("out/fails/fails.log"))
		modes := map[string]fs.FileMode{"fails.log": 0o600, "fails/key": 0o600, "fails/[id].html": 0o640}
		for name, mode := range modes {
			info, err := os.Stat(w.Path("out/fails", name))
			require.NoError(t, err)
			assert.Equal(t, mode, info.Mode(), name)
		}
		assert.NoFileExists(t, w.Path("out/fails/fails/i.html"))

		w.Scratch("run", "strays", "--", "true").Expect(3, "::error").Lacks(secret)
		for _, file := range []string{report, summary} {
			assert.Contains(t, w.Read(file), "***")
			assert.NotContains(t, w.Read(file), secret)
		}

		up := w.Start("scratch", "up", "live")
		up.WaitFor("live: up")
		delete(w.Env, "TOKEN") // another terminal
		w.Scratch("logs").Expect(0, "token ***")
		w.Scratch("down").Expect(0)
		up.Wait().Expect(0, "token ***").Lacks(secret)
	})
}
