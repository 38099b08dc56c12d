package gotest

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// relayed returns the transcript of some passes, which must not depend on how their output is cut.
func relayed(t *testing.T, model transcript, violations []guard.Violation, outputs ...string) string {
	t.Helper()
	var results []string
	for _, cut := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.OneByteReader} {
		var out strings.Builder
		tr := model
		tr.out, tr.violations = &out, func() []guard.Violation { return violations }
		for i, output := range outputs {
			tr.last = i == len(outputs)-1
			tr.relay(cut(strings.NewReader(output)))
		}
		results = append(results, out.String())
	}
	assert.Equal(t, results[0], results[1])
	return results[0]
}

func FuzzACleanRunIsUnchanged(f *testing.F) {
	f.Add("=== RUN   TestA\nno newline\x16--- PASS: TestA (0.00s)\n\n\x16PASS\ncoverage: 1%\nPAS", true)
	f.Add("--- FAIL: TestA (0.00s)\nFAIL\n"+noTests+"\n", false)
	f.Fuzz(func(t *testing.T, output string, framed bool) {
		assert.Equal(t, output, relayed(t, transcript{framed: framed}, nil, output))
	})
}

func TestPassesReadAsOne(t *testing.T) {
	got := relayed(t, transcript{}, nil, "a\nPASS\ncoverage: 10%\n", noTests+"\nPASS\ncoverage: 30%\n")
	assert.Equal(t, "a\nPASS\ncoverage: 30%\n", got)
	assert.Equal(t, noTests+"\nPASS\n", relayed(t, transcript{}, nil, noTests+"\nPASS\n", noTests+"\nPASS\n"))
}

func TestOnlyTheTestWithAViolationFails(t *testing.T) {
	violations := []guard.Violation{{Op: guard.Write, Target: "/x", Reason: "real home", Test: "TestB"}}
	got := relayed(t, transcript{framed: true, verbose: true}, violations,
		"\x16--- PASS: TestA (0.00s)\nopen line\x16--- PASS: TestB (0.10s)\n\x16PASS\n")
	assert.Equal(t, "\x16--- PASS: TestA (0.00s)\nopen line\x16=== NAME  TestB\n"+
		"    blocked by the guard: write /x (real home)\n"+
		"\x16--- FAIL: TestB (0.10s)\n\x16FAIL\n", got)
	assert.Regexp(t, `^--- FAIL: TestB \(0.00s\)\n.*\nFAIL\n$`, relayed(t, transcript{}, violations, "PASS\n"))
}

func TestUnderJSONALateViolationGivesNoSecondVerdict(t *testing.T) {
	var out strings.Builder
	var violations []guard.Violation
	tr := transcript{out: &out, framed: true, verbose: true, last: true}
	tr.violations = func() []guard.Violation { return violations }
	tr.relay(strings.NewReader("\x16--- PASS: TestA (0.00s)\n"))
	violations = []guard.Violation{{Op: guard.Write, Target: "/x", Reason: "real home", Test: "TestA"}}
	tr.relay(strings.NewReader("\x16PASS\n"))
	tr.conclude()
	assert.Equal(t, "\x16--- PASS: TestA (0.00s)\nTestA was blocked by the guard: write /x (real home)\n\x16FAIL\n",
		out.String())
}
