//go:build integration && linux

package front

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestParallelRunsEachAppendOneRecord(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	w.Env["SCRATCH_REPORT"] = w.Write("report.jsonl", `{"name":"earlier","outcome":"kept"}`+"\n")
	var runs []*world.Proc
	for _, app := range strings.Fields("web web web failing nosy crashing absent") {
		runs = append(runs, w.Start("scratch", "run", app))
	}
	for _, p := range runs {
		p.Wait()
	}
	var outcomes []string
	for line := range strings.Lines(w.Read("report.jsonl")) {
		var r struct {
			Name, Guard, Outcome string
			Steps                []struct{ Seconds float64 }
			Violations           []struct{ Op, Target string }
		}
		require.NoError(t, json.Unmarshal([]byte(line), &r), line)
		outcomes = append(outcomes, r.Name+" "+r.Outcome)
		if r.Name == "nosy" {
			assert.Equal(t, "kernel", r.Guard)
			assert.Positive(t, r.Steps[0].Seconds)
			assert.Equal(t, []struct{ Op, Target string }{{"read", w.Path("~/notes.txt")}}, r.Violations)
		}
	}
	assert.ElementsMatch(t, []string{"earlier kept", "web passed", "web passed", "web passed", "failing failed",
		"nosy violated", "crashing crashed", "absent misconfigured"}, outcomes)
}

func TestAReportThatCannotBeWrittenFailsTheRun(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	w.Env["SCRATCH_REPORT"] = w.Path("missing/report.jsonl")
	w.Scratch("run", "web").Expect(2, "SCRATCH_REPORT").Lacks("web[-]")
	w.Env["SCRATCH_REPORT"] = "/dev/full"
	w.Scratch("run", "web").Expect(2, "was not recorded")
	w.Scratch("run", "nosy").Expect(3, "was not recorded")
}

func TestAViolationIsAnnotatedOnStderrUnderGitHubActions(t *testing.T) {
	t.Parallel()
	w := withNosyTest(world.New(t))
	w.Scratch("test").Expect(3,
		"test:safe: 1 violation (guard: kernel)\n\n  example.com/app/config  TestSave  config/save_test.go:9\n").
		Lacks("::error")
	w.Env["GITHUB_ACTIONS"], w.Env["GITHUB_WORKSPACE"] = "true", w.Path("~/src")
	r := w.Scratch("test", "--", "-json").Expect(3)
	assert.Contains(t, r.Stderr, "\n::error file=app/config/save_test.go,line=9,title=")
	require.NotEmpty(t, r.Stdout)
	for line := range strings.Lines(r.Stdout) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestTheSuggestedBlockPastedOverItsSectionPasses(t *testing.T) {
	t.Parallel()
	paste := func(w *world.World, r world.Result, rest string) {
		_, block, found := strings.Cut(r.Stderr, "paste this into scratch.yaml")
		require.True(t, found, r)
		w.Write("scratch.yaml", rest+strings.Split(block, "\n\n")[1]+"\n")
	}
	w := withNosyTest(world.New(t))
	const apps = "apps: {web: {run: web}}\n"
	w.Write("scratch.yaml", apps+"test:\n  allow: {write: [out]}\n  lease: [./config]\n")
	paste(w, w.Scratch("test").Expect(3), apps)
	before := w.Snapshot(".")
	w.Scratch("test").Expect(0).Lacks("config.json")
	w.AssertUnchanged(before)
	assert.Contains(t, w.Read("scratch.yaml"), "lease: [./config]")

	paste(w, withApps(w).Scratch("run", "nosy").Expect(3), "")
	w.Scratch("run", "nosy").Expect(0).Lacks("decoy notes")
	assert.Contains(t, w.Read("scratch.yaml"), "ignore:\n      read: [~/notes.txt]")
}
