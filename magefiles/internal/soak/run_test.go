//go:build soak && linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// victim says which processes get KILL.
type victim string

const (
	nobody        victim = ""
	theRun        victim = "the run"
	theSupervisor victim = "a supervisor"
	both          victim = "the run and its supervisors"
	// The janitor cleans up after the others, so only this leaves the work to a sweep.
	everyone victim = "the run, its supervisors and its janitor"
)

var allVictims = []victim{theRun, theSupervisor, both, everyone}

// plan is all that the seed decides about a run.
type plan struct {
	hold   time.Duration // how long the suite lasts
	action string        // what the suite does once: nothing, restart, reset or outage
	edit   edit          // if set, the suite reuses a live stack, after this change to its checkout
	victim victim
	moment float64 // of the kill, as a share of a typical run
	pick   int     // which supervisor
}

func plans(seed, count int) []plan {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	all := make([]plan, count)
	for i := range all {
		all[i] = plan{hold: time.Duration(random.IntN(200)) * time.Millisecond}
		all[i].action = []string{"", "", "restart", "reset", "outage"}[random.IntN(5)]
		all[i].moment, all[i].pick = random.Float64(), random.IntN(1000)
		if random.IntN(5) == 0 {
			all[i].edit = allEdits[random.IntN(len(allEdits))]
		}
		if i < count/3 {
			all[i].victim = allVictims[i%len(allVictims)]
		}
	}
	random.Shuffle(count, func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// run is the outcome of a plan.
type run struct {
	plan
	result   world.Result
	killedAt time.Time

	// What the suite said before any kill.
	root     string
	ports    []string
	from, to time.Time
	done     bool
	fault    string
}

func (r *run) killed() bool { return !r.killedAt.IsZero() }

func (r *run) phase() string {
	switch {
	case r.done:
		return "after"
	case r.root != "":
		return "during"
	}
	return "before"
}

// carryOut repeats a run that ended before its kill, so that a third are really killed.
func (s *soak) carryOut(t *testing.T, p plan) {
	attempt := s.attempt
	if p.edit != "" {
		attempt = s.attemptLive
	}
	for !attempt(t, p).killed() && p.victim != nobody && !t.Failed() {
		require.Greater(t, p.moment, 1e-6, "never found %s to kill", p.victim)
		p.moment *= 0.7
	}
}

func (s *soak) attempt(t *testing.T, p plan) *run {
	w, r, began := s.w.For(t), &run{plan: p}, time.Now()
	cmd := world.Cmd{Args: []string{"scratch", "run", "tenant", "--", p.hold.String(), p.action}}
	if p.action == "" {
		cmd.Dir = s.graceful
	}
	proc := w.Spawn(cmd)
	if p.victim != nobody {
		time.Sleep(time.Duration(p.moment * float64(s.typical.Load())))
		r.killedAt = kill(w, proc, p)
	}
	r.result = proc.Wait()
	if p.victim == nobody {
		s.typical.Store(int64(time.Since(began)))
	} else if p.victim != theSupervisor && r.result.Code == 0 {
		r.killedAt = time.Time{} // it was already exiting
	}
	r.readSuite()
	s.mu.Lock()
	s.runs = append(s.runs, r)
	s.mu.Unlock()

	assert.Empty(t, r.fault, "%+v\n%s", p, r.result)
	switch {
	case !r.killed():
		r.result.Expect(0, "guard: kernel", " done\n")
	case p.victim != theSupervisor:
		r.result.Expect(128 + int(syscall.SIGKILL))
	case r.result.Code == 0:
		// Right only for a supervisor that had finished its work.
		r.result.Expect(0, " done\n")
	default:
		assert.Contains(t, []int{1, 4}, r.result.Code, "a lost supervisor fails the suite or the app\n%s", r.result)
	}
	return r
}

// kill returns a time just before the first signal, or zero if the run ended first.
func kill(w *world.World, proc *world.Proc, p plan) (at time.Time) {
	var pids []int
	for ; len(pids) == 0; pids = victims(proc.PID, p) {
		if proc.Exited() {
			return time.Time{}
		}
		time.Sleep(time.Millisecond)
	}
	now := time.Now()
	for _, pid := range pids {
		if w.Kill(pid, syscall.SIGKILL) {
			at = now
		}
	}
	return at
}

// victims is empty while the run has no supervisor and the plan needs one.
func victims(pid int, p plan) []int {
	if p.victim == theRun {
		return []int{pid}
	}
	var supervisors, janitors []int
	for _, child := range children(pid) {
		switch args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", child)); {
		case strings.Contains(string(args), roleFlag+"supervisor"):
			supervisors = append(supervisors, child)
		case strings.Contains(string(args), roleFlag+"janitor"):
			janitors = append(janitors, child)
		}
	}
	switch {
	case len(supervisors) == 0:
		return nil
	case p.victim == theSupervisor:
		return []int{supervisors[p.pick%len(supervisors)]}
	case p.victim == both:
		janitors = nil
	}
	return slices.Concat([]int{pid}, janitors, supervisors)
}

// children asks the kernel: under load, a search of all /proc outlasts the run.
func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // empty once the thread has gone
		for word := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(word); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// roleFlag marks the toolkit's copies of itself.
const roleFlag = "--scratchkit-role="

func (r *run) readSuite() {
	for line := range strings.Lines(r.result.Stdout) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		nanos, _ := strconv.ParseInt(words[0], 10, 64)
		at := time.Unix(0, nanos)
		if r.killed() && at.After(r.killedAt) {
			return
		}
		switch {
		case words[1] == "holds" && len(words) > 3:
			if r.root == "" {
				r.root, r.ports, r.from = words[2], words[3:], at
			}
			r.to = at
		case words[1] == "done":
			r.done, r.to = true, at
		default:
			r.fault = line
		}
	}
}
