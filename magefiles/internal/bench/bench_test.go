//go:build bench && linux

// Package bench is the mage target of that name. docs/dev/benchmarks.md gives the method.
package bench

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// A benchCase adds rows to the table. BENCH picks cases by name.
type benchCase struct {
	name    string
	measure func(*bench)
}

var cases = []benchCase{
	{"run", wholeRun},
	{"lag", lag},
	{"idle", idle},
	{"test-five", testFive},
	{"test-full", testFull},
	{"test-eight", testEight},
	{"test-twenty", testTwenty},
	{"test-rerun", testRerun},
	{"test-cached", testCached},
	{"test-go-build", testGoBuild},
	{"test-files", testFiles},
	{"hook-files", hookFiles},
	{"hook-full", hookFull},
	{"guard-start", guardStart},
	{"fixture-files", manyFiles},
	{"fixture-gib", oneGiB},
	{"kept-roots", keptRoots},
	{"leased-ports", leasedPorts},
	{"rate-redis", redisRate},
	{"rate-http", httpRate},
	{"reset", resets},
	{"snapshot", snapshotRun},
	{"up-again", upAgain},
	{"mage", mageStart},
}

// bench is one case's world, and its rows.
type bench struct {
	*world.World
	t      *testing.T
	rounds int // BENCH_ROUNDS, or 0
	rows   []row
}

func TestBench(t *testing.T) {
	pick, err := regexp.Compile(os.Getenv("BENCH"))
	require.NoError(t, err, "BENCH must be a regular expression")
	rounds := 0
	if text := os.Getenv("BENCH_ROUNDS"); text != "" {
		if rounds, err = strconv.Atoi(text); err != nil || rounds < 1 {
			t.Fatalf("BENCH_ROUNDS is %q; use a whole number above 0, or unset it", text)
		}
	}
	var names, lines []string
	picked, began, load := 0, time.Now(), firstWord(t, "/proc/loadavg")
	for _, c := range cases {
		names = append(names, c.name)
		if !pick.MatchString(c.name) {
			continue
		}
		picked++
		t.Run(c.name, func(t *testing.T) {
			began := time.Now()
			world.ScratchBin(t)
			world.Program(t, "testdata/bench/rig")
			b := &bench{World: world.New(t), t: t, rounds: rounds}
			// Without the shortcuts of the end-to-end tests, which would take go's own work out of every baseline.
			b.UseRealGOROOT()
			b.Env["SCRATCH_GUARD"], b.Env["GOFLAGS"] = "kernel", "-buildvcs=false"
			c.measure(b)
			for _, r := range b.rows {
				lines = append(lines, r.line(c.name))
			}
			fmt.Printf("bench: %s took %v\n", c.name, time.Since(began).Round(time.Second))
		})
	}
	require.NotZero(t, picked, "BENCH=%s matches none of %s", pick, strings.Join(names, ", "))
	fmt.Printf("\n%s\n%s\n\n", header, strings.Join(lines, "\n"))
	fmt.Printf("%d cores, Linux %s %s, %s; load %s at the start; %v in all.\n\n",
		runtime.NumCPU(), firstWord(t, "/proc/sys/kernel/osrelease"), runtime.GOARCH, runtime.Version(),
		load, time.Since(began).Round(time.Second))
}

func firstWord(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.Fields(string(text))[0]
}

// need fails where a test would skip, so that no row is missing from the table unnoticed.
func (b *bench) need(program, debianPackage string) {
	if b.Run("sh", "-c", `command -v "$0"`, program).Code != 0 {
		b.t.Fatalf("%s is not on PATH; on Debian, install %s", program, debianPackage)
	}
}

// A contender does the work once, and returns the measure. It fails the case if the work failed.
type contender func(round int) float64

// count is the number of rounds of a case that usually has so many.
func (b *bench) count(usual int) int {
	if b.rounds > 0 {
		return b.rounds
	}
	return usual
}

// interleave gives each contender a turn in every round, and a different one
// the first turn, so that drift and noise hit all alike.
func (b *bench) interleave(usual int, all ...contender) []samples {
	taken := make([]samples, len(all))
	for round := range b.count(usual) {
		for turn := range all {
			i := (round + turn) % len(all)
			taken[i] = append(taken[i], all[i](round))
		}
	}
	return taken
}

// warm runs each contender once, unmeasured.
func warm(all ...contender) []contender {
	for _, c := range all {
		c(0)
	}
	return all
}

// timed measures a command from its start to its exit. It must succeed and print each text.
func (b *bench) timed(c world.Cmd, texts ...string) contender {
	c.Args = slices.Concat([]string{"rig", "time"}, c.Args)
	return func(int) float64 { return b.reading(b.Do(c).Expect(0, texts...), "time") }
}

// guarded is what a run prints at the level that is measured.
const guarded = "guard: kernel"

func words(line string) world.Cmd { return world.Cmd{Args: strings.Fields(line)} }

// reading finds a line NAME=NANOSECONDS, and gives it in milliseconds.
func (b *bench) reading(r world.Result, name string) float64 {
	return b.number(r, `(?m)^`+name+`=(\d+)$`) / 1e6
}

func (b *bench) number(r world.Result, pattern string) float64 {
	match := regexp.MustCompile(pattern).FindStringSubmatch(r.Stdout)
	require.NotNil(b.t, match, "no %s in\n%s", pattern, r)
	n, err := strconv.ParseFloat(match[1], 64)
	require.NoError(b.t, err)
	return n
}
