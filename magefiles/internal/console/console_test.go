package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

func begin(s Subject, events ...harness.Event) (*Run, *strings.Builder) {
	out := new(strings.Builder)
	run := New(out).Begin(s)
	run.Verbose = true
	for _, e := range events {
		run.Progress(e)
	}
	return run, out
}

func guarded(level guard.Level, exceptions ...string) harness.Event {
	return harness.Event{
		Kind: harness.Guarded, Guard: guard.Status{Level: level, Why: "asked for"}, Exceptions: exceptions,
	}
}

func saveViolation() guard.Violation {
	return guard.Violation{
		Op: guard.Write, Target: "/home/dev/.config/app/config.json", Reason: "real home", Count: 1,
		Package: "example.com/app/config", Test: "TestSave", File: "config/save_test.go", Line: 41,
		Advice: "Use t.TempDir", Fix: guard.Fix{Allow: guard.Rules{Write: []string{"~/.config/app"}}},
	}
}

func violated(v ...guard.Violation) error { return &harness.IsolationError{Violations: v} }

func TestARunShowsStepsWaitsPathsAndExceptions(t *testing.T) {
	proved := harness.Event{Kind: harness.Proved, Paths: []harness.StatePath{
		{Key: "db", In: "scratch root", Path: "/r/db"}, {Key: "models", In: "shared home", Path: "/s"},
	}}
	run, out := begin(Subject{App: "web"},
		guarded(guard.Kernel, "read ~/.fonts"),
		harness.Event{Kind: harness.StepWaiting, App: "db", Step: "boot", Took: 2 * time.Second, Text: "tcp 15100"},
		harness.Event{Kind: harness.StepEnded, App: "web", Step: "boot", Took: 40 * time.Millisecond,
			Text: "http://127.0.0.1:15101"},
		proved, proved)
	run.Summary()
	assert.Equal(t, `web: guard: kernel
web/db: boot      2.0s  waiting for tcp 15100
web: boot      40ms  http://127.0.0.1:15101
web: 2 paths proven
  db      scratch root  /r/db
  models  shared home   /s
web: isolation proven by the paths endpoint (2 paths) and the kernel guard
web: 1 exception inside the real home:
  read ~/.fonts
`, out.String())
}

func TestALowerLevelShowsItsReasonAndGapsAndProvesNothing(t *testing.T) {
	run, out := begin(Subject{App: "web"}, guarded(guard.Env))
	run.Passed()
	assert.Contains(t, out.String(), "web: guard: env (asked for)\n  not enforced: ")
	assert.Contains(t, out.String(), "web: isolation was not proven")
}

func TestAViolationIsShownOnceWithItsFix(t *testing.T) {
	run, out := begin(Subject{}, guarded(guard.Kernel))
	out.Reset()
	run.Failed(errors.Join(violated(saveViolation()), fmt.Errorf("stop: %w", violated(saveViolation()))))
	assert.Equal(t, `test:safe: 1 violation (guard: kernel)

  example.com/app/config  TestSave  config/save_test.go:41
    write /home/dev/.config/app/config.json  (real home)
    Use t.TempDir, or allow it in scratch.yaml:  test: {allow: {write: [~/.config/app]}}

To clear what this run found, review the lines marked new and paste this into scratch.yaml as its test:

test:
  allow:
    write: [~/.config/app]  # new

`, out.String())
}

func TestTheBlockPastedOverItsSectionKeepsTheRestOfThePolicy(t *testing.T) {
	const others = "apps: {web: {run: web}}\n"
	file := filepath.Join(t.TempDir(), "scratch.yaml")
	require.NoError(t, os.WriteFile(file, []byte(others+`test:
  allow: {write: out}
  env: {A: 010, B: }
  programs: {git: {run: "git log '--format=%H #' <source>"}}
`), 0o644))
	spec := func() any {
		p, err := project.Load(filepath.Dir(file))
		require.NoError(t, err)
		spec, err := p.Test()
		require.NoError(t, err)
		spec.Allow.Write = nil
		return spec
	}
	before := spec()
	run, out := begin(Subject{File: file})
	run.Failed(violated(saveViolation()))
	_, block, _ := strings.Cut(out.String(), "as its test:\n")
	require.NoError(t, os.WriteFile(file, []byte(others+block), 0o644))
	assert.Equal(t, before, spec())
	assert.Contains(t, block, "write: [out, ~/.config/app]")
}

func TestNoBlockIsOfferedForASectionThatCannotBeRead(t *testing.T) {
	run, out := begin(Subject{File: filepath.Join(t.TempDir(), "scratch.yaml")})
	run.Failed(violated(saveViolation()))
	assert.Contains(t, out.String(), "test: {allow: {write: [~/.config/app]}}")
	assert.NotContains(t, out.String(), "paste this")
}

func TestPathsAndArgumentsStayText(t *testing.T) {
	const hostile = "a\x1b[2J\r\n::error::x ##[error]y \u202e\xff"
	v := saveViolation()
	v.Target, v.Test, v.File, v.Process = hostile, hostile, hostile, hostile
	v.Args, v.Fix.Allow.Write = []string{"sh", hostile}, []string{hostile}
	run, out := begin(Subject{})
	run.Failed(errors.Join(violated(v), &harness.AppError{Err: errors.New(hostile), LogTail: hostile}))
	for line := range strings.SplitSeq(out.String(), "\n") {
		assert.False(t, strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }), "%q", line)
		assert.NotRegexp(t, `^\s*::|##\[`, line)
	}
	out.Reset()
	run.Annotate(violated(v), "")
	assert.Equal(t, 1, strings.Count(out.String(), "\n"))
}

func TestAnnotationsPointIntoTheWorkspace(t *testing.T) {
	workspace := t.TempDir()
	v := saveViolation()
	v.File, v.Target = "a,b/save_test.go", "/100%"
	run, out := begin(Subject{Repo: filepath.Join(workspace, "app")})
	run.Annotate(errors.Join(violated(v),
		&project.Error{File: filepath.Join(workspace, "scratch.yaml"), Line: 3, Err: errors.New("bad")}), workspace)
	assert.Contains(t, out.String(), "::error file=app/a%2Cb/save_test.go,line=41,title=test%3Asafe%3A isolation "+
		"violated::write /100%25 (real home)%0A")
	assert.Contains(t, out.String(), "\n::error file=scratch.yaml,line=3,title=bad configuration::bad\n")
}

func TestTheRecordIsOneLineOfJSON(t *testing.T) {
	run, _ := begin(Subject{App: "web"}, guarded(guard.Kernel), harness.Event{
		Kind: harness.StepEnded, Step: "boot", Took: time.Second,
	})
	var line strings.Builder
	require.NoError(t, run.Record(&line, errors.Join(violated(saveViolation()), errors.New("two\nlines")), 3))
	assert.Equal(t, 1, strings.Count(line.String(), "\n"))
	var got record
	require.NoError(t, json.Unmarshal([]byte(line.String()), &got))
	assert.Equal(t, []any{"web", guard.Kernel, "violated", 3}, []any{got.Name, got.Guard, got.Outcome, got.ExitCode})
	assert.Equal(t, []step{{Step: "boot", Seconds: 1}}, got.Steps)
	assert.Equal(t, []guard.Violation{saveViolation()}, got.Violations)
	assert.Contains(t, line.String(), `"paths":[]`)
}

func TestALogIsShownByLinesWhateverItsChunks(t *testing.T) {
	var out strings.Builder
	log := New(&out).Log("web")
	for _, chunk := range []string{"\x1b[32mo", "ne\x1b[0m\r\ntw", "o\n", strings.Repeat("x", longestLine), "rest"} {
		fmt.Fprint(log, chunk)
	}
	assert.Len(t, strings.Split(out.String(), "\n"), 4, "an endless line is not held back")
	require.NoError(t, log.Close())
	assert.True(t, strings.HasPrefix(out.String(), "web | one\nweb | two\n"))
	assert.True(t, strings.HasSuffix(out.String(), "\nweb | rest\n"))
}

// mixed returns distinct violations of up to 24 kinds.
func mixed(random *rand.Rand, count int) (all []guard.Violation) {
	reasons := 1 + random.IntN(6)
	for i := range count {
		all = append(all, guard.Violation{
			Op:     []guard.Op{guard.Read, guard.Write}[random.IntN(2)],
			Class:  []guard.Class{guard.Harmful, guard.Unlisted}[random.IntN(2)],
			Reason: fmt.Sprint("reason ", random.IntN(reasons)), Target: fmt.Sprintf("/file%d.txt", i),
			Test: fmt.Sprint("Test", random.IntN(20)), Advice: fmt.Sprintf("Advice %d.\nAdvice for all.", i),
		})
	}
	return all
}

func TestHundredsOfViolationsFitAScreenWithHarmFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		all := mixed(random, 100+random.IntN(400))
		run, out := begin(Subject{})
		run.Failed(violated(all...))
		text := out.String()
		require.LessOrEqual(t, strings.Count(text, "\n"), 40, text)
		require.Equal(t, 1, strings.Count(text, "Advice for all."), text)
		require.Less(t, strings.LastIndex(text, " harmful: "), strings.Index(text, " unlisted: "), text)
		require.Contains(t, text, fmt.Sprintf("  %d are not shown", len(all)-strings.Count(text, "/file")))
	}
}

func TestAShorterReportNamesEveryHarmfulViolation(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for count := 1; count < 100; count++ {
		all := mixed(random, count)
		run, out := begin(Subject{})
		run.Failed(violated(all...))
		for _, v := range all {
			if v.Class == guard.Harmful {
				require.Contains(t, out.String(), v.What())
			}
		}
	}
}

func TestOnlyTheFirstViolationsAreShownAsTheyHappen(t *testing.T) {
	run, out := begin(Subject{})
	for _, v := range mixed(rand.New(rand.NewPCG(5, 6)), 50) {
		run.Progress(harness.Event{Kind: harness.Violated, Violation: v})
	}
	assert.Equal(t, 5, strings.Count(out.String(), "/file"))
	assert.Equal(t, 1, strings.Count(out.String(), "more was blocked"))
}

func TestATestThatDialsAServicesUsualPortIsToldHowToGetItsOwn(t *testing.T) {
	const advice = `{redis: {use: redis, port: 6379, password: ""}}`
	for _, target := range []string{"127.0.0.1:6379", "127.0.0.1:6380", "192.0.2.1:6379"} {
		run, out := begin(Subject{}, guarded(guard.Kernel))
		run.Failed(violated(guard.Violation{Op: guard.Connect, Target: target, Count: 1}))
		assert.Equal(t, target == "127.0.0.1:6379", strings.Contains(out.String(), advice), target)
	}
}
