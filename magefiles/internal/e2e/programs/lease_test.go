//go:build integration && linux

package programs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestALeaseIsForOneTestAndItsOwnListeners(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		tcp, unix := w.Listen("tcp", "127.0.0.1:0").Addr().String(), w.Listen("unix", w.Dir+"/daemon").Addr().String()
		const serve = `Serve("tcp", "127.0.0.1:0")`
		parallel := func(call string) string { return "func() error { t.Parallel(); return " + call + " }()" }
		probes(w, map[string]string{
			"TestLeased":     parallel(serve),
			"TestLeasedUnix": `Serve("unix", t.TempDir()+"/s")`,
			"TestLeasedSubtests": `func() (err error) { t.Run("a", func(*testing.T) { err = ` + serve +
				` }); return err }()`,
			"TestLeasedStrays": fmt.Sprintf(`func() error { %s; Dial("unix", %q); return Dial("tcp", %q) }()`, serve,
				unix, tcp),
			"TestNeighbour":      parallel(serve),
			"TestNeighbourDials": parallel(fmt.Sprintf(`Dial("tcp", %q)`, tcp)),
			"TestOneAfter":       serve,
		})
		// The leased test leaves its server up, and says where.
		w.Write("zz_test.go", `package probe

import ("net"; "os"; "testing")

var left net.Listener

func TestLeasedLeaves(t *testing.T) {
	left, _ = net.Listen("tcp", "127.0.0.1:0")
	os.WriteFile(os.TempDir()+"/address", []byte(left.Addr().String()), 0o644)
}

func TestLaterDials(t *testing.T) {
	address, _ := os.ReadFile(os.TempDir()+"/address")
	if err := Dial("tcp", string(address)); err != nil {
		t.Fatal(err)
	}
}
`)
		w.Write("scratch.yaml",
			"test:\n  lease: [.::TestLeased, .::TestLeasedUnix, .::TestLeasedSubtests, ./...::TestLeasedStrays, "+
				"example.com/probe::TestLeasedLeaves]\n")
		r := guarded(t, w, 3, "--", "-json")
		r.refused(t, map[string]string{
			"TestLeasedStrays": foreign, "TestNeighbourDials": foreign,
			"TestLaterDials": "address that this run did not open",
			"TestNeighbour":  guard.ReasonNoLease, "TestOneAfter": guard.ReasonNoLease,
		})
		r.Expect(3, "connect "+tcp, "connect "+unix, "lease: [./...]")
		assert.Subset(t, verdicts(t, r.Result),
			[]string{"pass TestLeased", "pass TestLeasedUnix", "pass TestLeasedSubtests", "pass TestLeasedLeaves"})
		w.AssertNothingLeft()

		w.Run("go", "test").Expect(0)
	})
}

const (
	packageLease = "test:\n  lease: [./desk]\n"
	singleLeases = "test:\n  lease: [./desk::TestServe, ./desk::TestTable, ./desk::ExampleDouble, " +
		"./desk::FuzzServe, ./desk::BenchmarkServe]\n"
)

func desk(t *testing.T) *world.World {
	w := world.New(t)
	w.Write("go.mod", "module example.com/app\n\ngo 1.22\n")
	w.Copy("magefiles/internal/e2e/programs/testdata/desk", "desk")
	return w
}

// gist is the output without timings and the headings that each run of the
// binary prints. It is sorted, as leased tests run first.
func gist(output string) []string {
	noise := regexp.MustCompile(`\d+\.\d+s|\s+[\d.]+ ns/op|(?m)^(=== NAME|-test.shuffle|goos:|goarch:|pkg:|cpu:) .*\n`)
	return slices.Sorted(strings.Lines(noise.ReplaceAllString(output, "")))
}

func TestSingleLeasesGiveTheResultsOfAPackageLease(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	base := desk(t)
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"-v", 0, "--- PASS: ExampleDouble"},
		{"-v -run=TestServe$", 0, "--- PASS: TestServe "},
		{"-v -run=TestServe", 0, "--- PASS: TestServeNothing"},
		{"-v -run=Plain|Table/^b$", 0, "--- PASS: TestTable/b"},
		{"-v -run=/a", 0, "--- PASS: TestPlain/a"},
		{"-run=NoSuchTest", 2, "[no tests to run]"},
		{"-run=TestTable", 0, "ok"},
		{"-run=TestTable -skip=TestTable", 2, "[no tests to run]"},
		{"-v -skip=TestServe$|Table/a|Plain/b", 0, "--- PASS: TestTable/b"},
		{"-v -skip=/a", 0, "--- PASS: TestTable/b"},
		{"-v -count=2 -short", 0, "--- SKIP: TestServe"},
		{"-v -shuffle=7", 0, "-test.shuffle 7"},
		{"-list=.", 0, "TestServe"},
		{"-cover -run=Serve", 0, "coverage: "},
		{"-run=^$ -bench=. -benchtime=1x", 0, "BenchmarkServe"},
		{"-v -args -fail=TestServe", 1, "--- PASS: TestPlain"},
		{"-args -fail=TestPlain", 1, "--- FAIL: TestPlain"},
		{"-json -count=2", 0, `"Test":"TestTable/a"`},
		{"-json -args -fail=TestServe", 1, `"Action":"fail"`},
	} {
		t.Run(c.args, func(t *testing.T) {
			w := base.For(t)
			var results [2][]string
			for i, config := range []string{packageLease, singleLeases} {
				w.Write("scratch.yaml", config)
				r := guarded(t, w, c.code, append([]string{"--"}, strings.Fields(c.args)...)...).Expect(c.code, c.want)
				results[i] = gist(r.Stdout)
				if strings.HasPrefix(c.args, "-json") {
					results[i] = verdicts(t, r)
				}
			}
			assert.Equal(t, results[0], results[1])
		})
	}
}

func TestSingleLeasesGiveTheCoverageOfAPackageLease(t *testing.T) {
	t.Parallel()
	w := desk(t)
	var profiles [2][]string
	for i, config := range []string{packageLease, singleLeases} {
		w.Write("scratch.yaml", config)
		guarded(t, w, 0, "--", "-covermode=count", "-coverprofile=cover.out").Expect(0, "coverage: 75.0% of statements")
		profiles[i] = gist(w.Read("cover.out"))
	}
	assert.Equal(t, profiles[0], profiles[1])
}

func TestWithSingleLeasesTheCacheSeesWhatEveryTestRead(t *testing.T) {
	t.Parallel()
	w := desk(t)
	w.Write("scratch.yaml", singleLeases)
	w.Age(".")
	first := guarded(t, w, 0, "--", "-v").Lacks("(cached)")
	second := guarded(t, w, 0, "--", "-v").Expect(0, "(cached)")
	assert.Equal(t, gist(first.Stdout), gist(strings.ReplaceAll(second.Stdout, "(cached)", "")))
	for _, test := range []string{"TestServe", "TestPlain"} {
		file := "desk/testdata/" + test
		w.Write(file, "changed\n")
		w.Age(file)
		guarded(t, w, 1, "--", "-v").Expect(1, "--- FAIL: "+test)
		w.Write(file, "good\n")
		w.Age(file)
		guarded(t, w, 0, "--", "-v")
	}

	w.Write("scratch.yaml", strings.Replace(singleLeases, "./desk::TestServe, ", "", 1))
	guarded(t, w, 3, "--", "-v").refused(t, map[string]string{"TestServe": guard.ReasonNoLease})
}
