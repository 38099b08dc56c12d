package console

import (
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// brief holds what a run that is not verbose needs to print one line for each app, and a status line on a terminal.
type brief struct {
	running []runningStep
	// spent is the time of the steps of each app so far. It leaves out the wait for the apps that the app needs.
	spent map[string]time.Duration
	// announced holds the apps that have their line. An app boots twice if a snapshot is made of it.
	announced map[string]bool
}

type runningStep struct{ name, step, waiting string }

func (b *brief) begin(name, step string) {
	b.running = append(b.running, runningStep{name: name, step: step})
}

func (b *brief) find(name, step string) int {
	return slices.IndexFunc(b.running, func(s runningStep) bool { return s.name == name && s.step == step })
}

// wait puts what a step waits for into the status line. It reports whether the step is there.
func (b *brief) wait(name, step, text string) bool {
	i := b.find(name, step)
	if i >= 0 {
		b.running[i].waiting = text
	}
	return i >= 0
}

func (b *brief) end(name, step string, took time.Duration) {
	if i := b.find(name, step); i >= 0 {
		b.running = slices.Delete(b.running, i, i+1)
	}
	if b.spent == nil {
		b.spent, b.announced = map[string]time.Duration{}, map[string]bool{}
	}
	b.spent[name] += took
}

// addStarted adds the one line of an app, if the step that has ended is its first boot or its job.
func (b *brief) addStarted(m *message, name string, e harness.Event) {
	state, starts := map[string]string{"boot": "ready", "job": "done"}[e.Step]
	if !starts || b.announced[name] {
		return
	}
	b.announced[name] = true
	var address string
	if e.Text != "" {
		address = " at " + e.Text
	}
	m.add(unstyled, "%s: %s in %s%s", name, state, Span(b.spent[name]), address)
}

// showsStatus reports whether there is a status line. There is none while a command runs that may use the terminal,
// because redrawing the line would erase that command's output or its prompt for a password.
func (r *Run) showsStatus() bool {
	return r.c.canRedraw && !r.Verbose && !r.quiet && !slices.ContainsFunc(r.brief.running, func(s runningStep) bool {
		return s.step == "build" || s.step == "suite" || s.step == "test"
	})
}

func (r *Run) updateStatus() {
	var steps []string
	if r.showsStatus() {
		for _, s := range r.brief.running {
			steps = append(steps, strings.TrimSuffix(s.name+": "+s.step+", "+s.waiting, ", "))
		}
	}
	r.c.setStatus(strings.Join(steps, " | "))
}

// healthyLines is how many lines a failure shows of each app that has not failed.
const healthyLines = 5

// addErrorsBriefly shows a few lines of each healthy app first, so that the output of what has failed comes last.
// merged holds the tails of stacks, whose lines have the form "NAME | line".
func (m *message) addErrorsBriefly(f failure, merged []string) {
	errs := f.shownErrors()
	var lines []string
	for _, tail := range merged {
		lines = append(lines, strings.Split(tail, "\n")...)
	}
	for _, e := range errs {
		if len(merged) == 0 && !e.ofApp && e.tail != "" { // a stack of one app has no merged tail
			for line := range strings.SplitSeq(e.tail, "\n") {
				lines = append(lines, e.app+" | "+line)
			}
		}
	}

	var healthy, failed []string
	shown := map[string]int{}
	for _, line := range slices.Backward(lines) {
		app, _, _ := strings.Cut(line, " ")
		own := slices.IndexFunc(errs, func(e shownError) bool { return e.ofApp && e.app == app })
		switch {
		case own >= 0 && errs[own].tail != "": // shown with the error
		case own >= 0, slices.ContainsFunc(f.violations, func(v guard.Violation) bool {
			return v.App == app && v.Suite == ""
		}):
			failed = append(failed, line)
		case shown[app] < healthyLines:
			shown[app]++
			healthy = append(healthy, line)
		}
	}
	slices.Reverse(healthy)
	slices.Reverse(failed)

	m.addTail("the last lines of the other apps (-v shows more):", "  ", strings.Join(healthy, "\n"))
	for _, e := range errs {
		m.addLines(red, "", "  ", e.message)
		if e.ofApp {
			m.addTail(tailHeading, "  | ", e.tail)
		}
	}
	m.addTail(tailHeading, "  ", strings.Join(failed, "\n"))
}
