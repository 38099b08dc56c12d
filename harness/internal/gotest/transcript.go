package gotest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
)

const (
	// frame starts each of package testing's own lines under -json.
	frame   = "\x16"
	noTests = "testing: warning: no tests to run"
)

// A transcript copies a test binary's output as it is written. It makes several passes read as one run, and shows a
// test that committed a violation as failed.
type transcript struct {
	out io.Writer
	// framed is set under -json, and verbose under that or -v.
	framed, verbose bool
	// benchmarks is set under -bench. A benchmark that passes has no verdict.
	benchmarks bool
	// violations returns all that the package has committed so far.
	violations func() []guard.Violation

	last      bool     // this is the last pass
	failed    bool     // an earlier pass failed
	ran       bool     // an earlier pass had a test to run
	idle      bool     // this pass has no test to run
	concluded bool     // the package's last line has been written as FAIL
	marked    []string // the tests that have been shown as failed for a violation
	// verdicts holds what package testing has said of each test: PASS, SKIP or FAIL.
	verdicts map[string]string
}

// relay copies the output of one pass. It buffers an incomplete line only if package testing may have written that
// line.
func (t *transcript) relay(r io.Reader) {
	const longestHeld = 4 << 10
	w := bufio.NewWriter(t.out)
	var line []byte
	plain := false
	for buf := make([]byte, 32<<10); ; {
		n, err := r.Read(buf)
		for chunk := buf[:n]; len(chunk) > 0; {
			if t.framed && chunk[0] == frame[0] {
				_, _ = w.Write(line)
				line, plain = line[:0], false
			}
			end := bytes.IndexAny(chunk[1:], "\n"+frame) + 1
			switch {
			case chunk[0] == '\n':
				end = 1
			case end == 0:
				end = len(chunk)
			case chunk[end] == '\n':
				end++
			}
			line, chunk = append(line, chunk[:end]...), chunk[end:]
			complete := line[len(line)-1] == '\n'
			plain = plain || len(line) > longestHeld || !t.mayBeOwn(line)
			if plain {
				_, _ = w.Write(line)
				line = line[:0]
			} else if complete {
				_, _ = w.WriteString(t.rewrite(string(line)))
				line = line[:0]
			}
			plain = plain && !complete
		}
		if err != nil {
			_, _ = w.Write(line)
		}
		_ = w.Flush() // if go has gone, the supervisor above it ends the run
		if err != nil {
			t.ran, t.idle = t.ran || !t.idle, false
			return
		}
	}
}

func (t *transcript) mark() string {
	if t.framed {
		return frame
	}
	return ""
}

func (t *transcript) mayBeOwn(line []byte) bool {
	text := string(line[:min(len(line), 40)])
	for _, start := range []string{t.mark() + "PASS\n", t.mark() + "FAIL\n", t.mark() + "--- ", "coverage: ", noTests} {
		if strings.HasPrefix(text, start) || strings.HasPrefix(start, text) {
			return true
		}
	}
	return false
}

func (t *transcript) rewrite(line string) string {
	switch text := strings.TrimPrefix(strings.TrimSuffix(line, "\n"), frame); {
	case text == noTests:
		t.idle = true
		if !t.last || t.ran {
			return ""
		}
	case text == "PASS", text == "FAIL":
		if !t.last {
			return ""
		}
		if t.failed || text == "FAIL" || len(t.violations()) > 0 {
			t.concluded = true
			return t.unmarked() + t.mark() + "FAIL\n"
		}
	case strings.HasPrefix(text, "coverage: ") && !t.last:
		return ""
	case strings.HasPrefix(text, "--- "):
		verdict, rest, _ := strings.Cut(text[len("--- "):], ": ")
		test, _, _ := strings.Cut(rest, " ")
		if TestKind(test) == "" || verdict != "PASS" && verdict != "SKIP" && verdict != "FAIL" {
			break
		}
		if all := t.violations(); slices.ContainsFunc(all, func(v guard.Violation) bool { return v.Test == test }) {
			return t.failure(test, rest, all)
		}
		if t.verdicts == nil {
			t.verdicts = map[string]string{}
		}
		t.verdicts[test] = verdict
	}
	return line
}

// skippedAll reports whether the output shows tests, and all as skipped. Without -v or -json it shows none.
func (t *transcript) skippedAll() bool {
	for _, verdict := range t.verdicts {
		if verdict != "SKIP" {
			return false
		}
	}
	return len(t.verdicts) > 0 && !t.benchmarks
}

// failure returns the lines of a failed test. Under -json they list the violations, because a tool that reads the JSON
// may hide the final report.
func (t *transcript) failure(test, nameAndTime string, all []guard.Violation) string {
	t.marked = append(t.marked, test)
	verdict, why := t.mark()+"--- FAIL: "+nameAndTime+"\n", "    blocked by the guard; see the report at the end\n"
	if !t.verbose {
		return verdict + why
	}
	if t.framed {
		why = ""
		for _, v := range all {
			if v.Test == test && len(why) < 2<<10 {
				why += fmt.Sprintf("    blocked by the guard: %s (%s)\n", mask.Text(v.What()), v.Reason)
			}
		}
	}
	return t.mark() + "=== NAME  " + test + "\n" + why + verdict
}

// unmarked returns a failure for each test with a violation that printed no verdict, or printed it too early.
// Under -json a test has one verdict, so there a violation that came after it fails only the package.
func (t *transcript) unmarked() (text string) {
	all := t.violations()
	for _, v := range all {
		switch {
		case TestKind(v.Test) == "" || v.Test == "TestMain" || slices.Contains(t.marked, v.Test):
		case t.framed && t.verdicts[v.Test] != "":
			t.marked = append(t.marked, v.Test)
			text += fmt.Sprintf("%s was blocked by the guard: %s (%s)\n", v.Test, mask.Text(v.What()), v.Reason)
		default:
			text += t.failure(v.Test, v.Test+" (0.00s)", all)
		}
	}
	return text
}

// conclude writes the final FAIL line for a package that failed after its last line, or that never printed one.
func (t *transcript) conclude() {
	text := t.unmarked()
	if !t.concluded && (text != "" || !t.last || len(t.violations()) > 0) {
		text += t.mark() + "FAIL\n"
	}
	_, _ = io.WriteString(t.out, text)
}
