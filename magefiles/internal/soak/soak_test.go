//go:build soak && linux

// Package soak is the mage target of that name: many runs at once, with sweeps
// beside them and a third killed, after which nothing may be left or lost. A fifth of the runs make a live stack
// converge, and a fifth stop and start their app.
package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const (
	atOnce = 16
	// Stop after this many failed runs, so that the first is easy to find.
	mostFailures = 10
)

const config = `
apps:
  seed:
    kind: job
    run: tenant seed %[1]s %[2]s %[3]s
    snapshot: true
  tenant:
    needs: [seed]
    run: tenant serve %[1]s %[2]s %[3]s
    ports: [admin]
    fixtures: {seed: seed}
    homes: {data: %[2]s, models: shared}
    ready: {http: /, timeout: 3m}
    stop: {signal: KILL}
    suite: tenant check
`

// soak is what the runs and sweeps share.
type soak struct {
	w *world.World
	// typical is the duration of the last run that was not killed. Kills are spread over it, to hit every phase.
	typical, typicalLive atomic.Int64
	// config is scratch.yaml. checkouts holds the checkouts for live stacks that no run is using.
	config    string
	checkouts chan string
	// graceful is a checkout whose app gets TERM first. Its daemon ignores that, which would fail a restart.
	graceful string

	mu   sync.Mutex
	runs []*run
	// detached holds the suites that reused a detached stack.
	detached []*run
	sweeps   int
	swept    []string
}

func TestSoakNothingIsLeftOrLost(t *testing.T) {
	seed, count := setting(t, "SOAK_SEED", 1+rand.IntN(1e9)), setting(t, "SOAK_RUNS", 1000)
	require.GreaterOrEqual(t, count, 3, "SOAK_RUNS must be at least 3, or no run is killed")
	fmt.Printf("soak: SOAK_SEED=%d SOAK_RUNS=%d, %d at a time\n", seed, count, atOnce)

	w := world.Unprivileged(t)
	world.ScratchBin(t)
	world.Program(t, "magefiles/internal/soak/testdata/tenant")
	w.Env["SCRATCH_GUARD"] = "kernel"
	d := plantDecoys(w)
	s := &soak{w: w, config: fmt.Sprintf(config, w.Home, d.given, d.beside[0]), checkouts: make(chan string, atOnce)}
	s.writeCheckout(w.Checkout)
	s.graceful = s.writeCheckout(w.Dir + "/graceful")
	w.Write(s.graceful+"/scratch.yaml", strings.Replace(s.config, "signal: KILL", "grace: 100ms", 1))
	for n := range atOnce {
		s.checkouts <- s.writeCheckout(fmt.Sprint(w.Dir, "/live/", n)) // outside the home, which must not change
	}
	d.record(t)

	began, usedBefore := time.Now(), processorTime()
	// These show that the set-up works, and how long a run takes.
	s.attempt(t, plan{})
	s.attemptLive(t, plan{edit: editCode, action: "outage"})
	require.False(t, t.Failed(), "a run on its own fails")
	over := make(chan struct{})
	var sweepers sync.WaitGroup
	sweepers.Go(func() { t.Run("sweep", func(t *testing.T) { s.sweepUntil(t, over, "sweep") }) })
	sweepers.Go(func() { t.Run("sweep-all", func(t *testing.T) { s.sweepUntil(t, over, "sweep", "--all") }) })
	sweepers.Go(func() { t.Run("detached", func(t *testing.T) { s.detachUntil(t, over) }) })
	s.runAll(t, plans(seed, count))
	close(over)
	sweepers.Wait()

	halfMade := s.lastSweep(t, d)
	s.checkNothingLeft(t, d)
	s.checkNoPortShared(t)
	s.checkNoLiveRootSwept(t)
	d.check(t)
	s.summarize(time.Since(began), processorTime()-usedBefore, halfMade)
	if t.Failed() {
		fmt.Printf("soak: repeat the plan with SOAK_SEED=%d SOAK_RUNS=%d\n", seed, count)
	}
}

func (s *soak) writeCheckout(dir string) string {
	s.w.Write(dir+"/scratch.yaml", s.config)
	// The band is narrow, so that every port is reused often.
	s.w.Write(dir+"/dev-ports.yaml", "band: 23000-23099\n")
	s.w.Write(dir+"/seed/note.txt", "a note\n")
	s.w.Symlink(s.w.Home, dir+"/seed/home")
	return dir
}

// processorTime is that of this process and of all that it has waited for, which leaves out orphans.
func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // both are valid
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func setting(t *testing.T, name string, otherwise int) int {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		t.Fatalf("%s is %q; use a whole number, or unset it", name, text)
	}
	return n
}

func (s *soak) runAll(t *testing.T, all []plan) {
	var next, failures atomic.Int64
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for i := next.Add(1); i <= int64(len(all)) && failures.Load() < mostFailures; i = next.Add(1) {
				if !t.Run(fmt.Sprint("run-", i), func(t *testing.T) { s.carryOut(t, all[i-1]) }) {
					failures.Add(1)
				}
				if i%100 == 0 {
					fmt.Printf("soak: %d of %d\n", i, len(all))
				}
			}
		})
	}
	workers.Wait()
}

var removedLine = regexp.MustCompile(`(?m)^removed (/.*)$`)

func (s *soak) sweep(t *testing.T, args ...string) {
	r := s.w.For(t).Scratch(args...)
	assert.Zero(t, r.Code, "%s", r)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweeps++
	for _, m := range removedLine.FindAllStringSubmatch(r.Stdout, -1) {
		s.swept = append(s.swept, m[1])
	}
}

func (s *soak) sweepUntil(t *testing.T, over <-chan struct{}, args ...string) {
	for !t.Failed() {
		s.sweep(t, args...)
		select {
		case <-over:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *soak) summarize(took, used time.Duration, halfMade int) {
	victims, phases := map[victim]int{}, map[string]int{}
	var converged, outages int
	for _, r := range s.runs {
		if r.done && r.edit != "" {
			converged++
		}
		if r.done && r.action == "outage" {
			outages++
		}
		if r.killed() {
			victims[r.victim]++
			phases[r.phase()]++
		}
	}
	killed := 0
	for _, v := range allVictims {
		killed += victims[v]
		fmt.Printf("soak: %4d kills of %s\n", victims[v], v)
	}
	fmt.Printf("soak: kills came before the suite %d times, during it %d, after it %d\n", phases["before"],
		phases["during"], phases["after"])
	fmt.Printf("soak: %d suites passed on a stack that had converged, and %d after a stop and a start\n",
		converged, outages)
	fmt.Printf("soak: %v of processor time, without orphans\n", used.Round(time.Second))
	fmt.Printf("soak: %d runs, %d killed, in %v; %d sweeps removed %d folders, %d of them half-made roots\n",
		len(s.runs), killed, took.Round(time.Second), s.sweeps, len(s.swept), halfMade)
}
