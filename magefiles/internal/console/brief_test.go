package console

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
)

func beginBriefly(events ...harness.Event) (*Run, *strings.Builder) {
	run, out := begin(Subject{App: "web"})
	run.Verbose = false
	for _, e := range events {
		run.Progress(e)
	}
	return run, out
}

func ended(app, step, text string) harness.Event {
	return harness.Event{Kind: harness.StepEnded, App: app, Step: step, Text: text, Took: 10 * time.Millisecond}
}

func TestAPassIsOneLineForEachAppAndOneVerdict(t *testing.T) {
	run, out := beginBriefly(
		ended("db", "root", "/r/db"), ended("web", "root", "/r/web"), ended("db", "init", ""),
		ended("db", "boot", "postgres://db"), ended("db", "snapshot", ""), ended("db", "boot", "postgres://db"),
		ended("migrate", "job", ""), guarded(guard.Kernel, "read ~/.fonts"), ended("web", "boot", "http://web"),
		harness.Event{Kind: harness.Proved, Paths: []harness.StatePath{{Key: "db"}}},
		ended("web", "reset", ""), ended("web", "suite", ""), ended("web", "stop", ""))
	run.Passed()
	assert.Regexp(t, `^web/db: ready in 30ms at postgres://db
web/migrate: done in 10ms
web: ready in 20ms at http://web
web: passed in \S+ \(isolation proven by the paths endpoint \(1 path\) and the kernel guard\)
$`, out.String())
}

func TestABriefRunStillSaysWhatWasNotEnforced(t *testing.T) {
	ofSuite := guarded(guard.Env)
	ofSuite.App, ofSuite.Suite = "web", "web"
	run, out := beginBriefly(guarded(guard.Env), ofSuite)
	run.Passed()
	assert.Contains(t, out.String(), "web: guard: env (asked for)\n  not enforced: ")
	assert.Contains(t, out.String(), "\nweb: isolation was not proven")
	assert.Contains(t, out.String(), "\nsuite web: isolation was not proven")
	assert.Regexp(t, `\nweb: passed in \S+\n$`, out.String())
}

func numbered(prefix string, first, last int) (text string) {
	for n := first; n <= last; n++ {
		text += fmt.Sprintf("%s%d\n", prefix, n)
	}
	return text
}

func TestAFailureEndsWithTheOutputOfWhatFailed(t *testing.T) {
	const heading = "the last lines of the other apps (-v shows more):\n"
	merged := harness.Event{
		Kind: harness.LogTail, Text: strings.TrimSpace(numbered("web | ", 1, 7) + numbered("db  | ", 1, 9)),
	}
	own := strings.TrimSpace(numbered("", 1, 7))
	healthyDB := heading + numbered("  db  | ", 5, 9)

	run, out := beginBriefly(merged)
	run.Failed(&harness.AppError{App: "web", Step: "boot", Err: errors.New("exit 1"), LogTail: own})
	assert.Equal(t, healthyDB+"web: boot: exit 1\nlog tail:\n"+numbered("  | ", 1, 7), out.String())

	run, out = beginBriefly(merged)
	run.Failed(violated(guard.Violation{App: "web", Op: guard.Write, Target: "/home/dev/x"}))
	assert.Regexp(t, `^\Q`+healthyDB+"log tail:\n"+numbered("  web | ", 1, 7)+`\Eweb: 1 violation`, out.String())

	run, out = beginBriefly()
	run.Failed(&harness.SuiteError{App: "web", Err: errors.New("the suite failed"), LogTail: own})
	assert.Equal(t, heading+numbered("  web | ", 3, 7)+"web: the suite failed\n", out.String())
}
