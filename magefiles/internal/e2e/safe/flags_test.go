//go:build integration && linux

package safe

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestOutputIsThatOfGoTest(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	accidents(w)
	timeless := func(text string) string { return regexp.MustCompile(`\d+\.\d+s`).ReplaceAllString(text, "") }
	for _, args := range [][]string{
		only("TestInnocent", "TestFails", "TestHelperWrites"),
		{"-vet=off", "-count=1", "-run=TestInnocent|TestFails", "./..."},
	} {
		assert.Equal(t, timeless(plain(t, w, args...).Expect(1).Stdout),
			timeless(guarded(t, w, args...).Expect(1).Stdout))
	}

	// A violation wins over a failure, and is shown as the manual shows it.
	guarded(t, w, only("TestGolden", "TestFails")...).
		Expect(3, "--- FAIL: TestFails", "test:safe: 1 violation (guard: "+world.Level+")",
			"\n  example.com/accidents  TestGolden  ways_linux_test.go:",
			"\n    write "+w.Path("testdata/golden.txt")+
				"  (source tree)\n    Use t.TempDir.\n", "test: {ignore: {write: [./testdata/golden.txt]}}")

	w.Write("broken_test.go", "package accidents\n\nvar _ = undeclared\n")
	r := guarded(t, w, ".")
	assert.NotZero(t, r.Code)
	assert.Contains(t, r.Output(), "undefined: undeclared")
}

// verdicts reads the output of -json, which must be nothing but events. The package's own is under "".
func verdicts(t *testing.T, stdout string) map[string][]string {
	t.Helper()
	all := map[string][]string{}
	for line := range strings.Lines(stdout) {
		var event struct{ Action, Test string }
		require.NoError(t, json.Unmarshal([]byte(line), &event), line)
		if event.Action == "pass" || event.Action == "fail" {
			all[event.Test] = append(all[event.Test], event.Action)
		}
	}
	return all
}

func TestJSONStaysValidAndMarksTheGuiltyTestFailed(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		foreign := serve(w, "tcp", "127.0.0.1:0")
		accidents(w, "FOREIGN_URL=http://"+foreign.addr.String())
		args := []string{"-json", "-vet=off", "-count=1", "-parallel=50", "-run=TestCrowd|TestGolden|TestInnocent", "."}

		got := verdicts(t, guarded(t, w, args...).Expect(3).Stdout)
		want := verdicts(t, plain(t, w, args...).Expect(0).Stdout)
		require.Len(t, want, 53)
		for _, test := range []string{"", "TestGolden", "TestCrowdOpens", "TestCrowdDials"} {
			want[test] = []string{"fail"}
		}
		assert.Equal(t, want, got)
	})
}

func TestCoverageBenchmarksAndProfilesWork(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		ordinary(w)
		guarded(t, w, "-vet=off", "-cover", "-run=Example|Helper", ".").Expect(0, "coverage: 100.0% of statements")
		for range 2 { // the second may come from the cache
			guarded(t, w, "-vet=off", "-coverprofile=cover.out", "-run=Example", ".").Expect(0)
			assert.Regexp(t, `(?m)^example.com/ordinary/ordinary.go:.* 1$`, w.Read("cover.out"))
			require.NoError(t, os.Remove(w.Path("cover.out")))
		}

		elsewhere := w.Mkdir("~/profiles")
		guarded(t, w, "-vet=off", "-run=^$", "-bench=.", "-benchtime=100x", "-benchmem", "-cpuprofile=cpu.out",
			"-memprofile", "mem.out",
			"-blockprofile=block.out", "-mutexprofile=mutex.out", "-trace="+elsewhere+"/trace.out", ".").
			Expect(0, "BenchmarkReverse", "allocs/op")
		guarded(t, w, "-vet=off", "-run=Example", "-outputdir="+elsewhere, "-cpuprofile=cpu.out", ".").Expect(0)
		for _, file := range []string{
			"cpu.out", "mem.out", "block.out", "mutex.out", "~/profiles/trace.out", "~/profiles/cpu.out",
		} {
			assert.NotEmpty(t, w.Read(file), file)
		}
		w.AssertNothingLeft()
	})
}

func TestAProfileOpensNoFolderToTheTests(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	module(w, "probe")
	configure(w, "env: {WRITE: stray.txt}")
	r := guarded(t, w, "-vet=off", "-cpuprofile=cpu.out", "-coverprofile=cover.out", ".")
	r.Expect(3)
	assert.Equal(t, []string{"write " + w.Path("stray.txt")}, r.whats())
}

func TestFuzzingWorksAndKeepsWhatItFinds(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		ordinary(w)
		guarded(t, w, "-vet=off", "-run=^$", "-fuzz=FuzzReverse", "-fuzztime=200x", "./fuzzed").Expect(0, "execs: ")
		guarded(t, w, "-vet=off", "-run=^$", "-fuzz=FuzzPalindrome", "-fuzzminimizetime=10x", "./fuzzed").
			Expect(1, "Failing input written to")
		found, err := filepath.Glob(w.Path("fuzzed/testdata/fuzz/FuzzPalindrome/*"))
		require.NoError(t, err)
		assert.Len(t, found, 1)
		w.AssertNothingLeft()
	})
}

func TestTheRaceDetectorAndCgoWorkUnderTheGuard(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Need(t, "gcc")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.WarmGoCache([]string{"testing", "testing/internal/testdeps", "runtime/race", "runtime/cgo"}, "-race")
		module(w, "ordinary")
		configure(w, "pass: [FILE]")
		w.Write("native/race_test.go", `package native

import "testing"

func TestRace(*testing.T) {
	n, done := 0, make(chan bool)
	go func() { n++; done <- true }()
	n++
	<-done
}
`)
		guarded(t, w, "-vet=off", "-race", "-v", "./native").
			Expect(1, "WARNING: DATA RACE", "--- PASS: TestReadsSource")

		if world.Level == "hook" {
			return // it does not see what C code opens
		}
		w.Env["FILE"] = w.Path("~/notes.txt")
		args := []string{"-vet=off", "-v", "-run=Given", "./native"}
		r := guarded(t, w, args...)
		r.Expect(3, "readable: false")
		require.Equal(t, []string{string(guard.Read) + " " + w.Env["FILE"]}, r.whats())
		assert.Contains(t, append(r.Violations[0].Running, r.Violations[0].Test), "TestReadsGivenFile")
		plain(t, w, args...).Expect(0, "readable: true")
	})
}
