package console

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// Subject is what a run is about.
type Subject struct {
	// App or Suite is the subject's name. Both are empty for Go tests.
	App, Suite string
	// Verb is exec or shell, for a run of one command.
	Verb string
	// Repo is where the relative files of violations start.
	Repo string
	// File is the scratch.yaml that fixes are merged into, if there is one.
	File string
}

// Title names the subject in every line about it.
func (s Subject) Title() string {
	switch {
	case s.App != "":
		return s.App
	case s.Suite != "":
		return "test:suite " + s.Suite
	}
	return cmp.Or(s.Verb, "test:safe")
}

// isApp reports whether the App of an event or a violation is an app, and not the subject's own tests or command.
func (s Subject) isApp(name string) bool { return s.App != "" || name != "" && name != s.Suite }

// section is the key of scratch.yaml under which the fix of v belongs.
func (s Subject) section(v guard.Violation) []string {
	app, suite, isNamed := strings.Cut(v.Suite, ":")
	switch {
	case isNamed:
		return []string{"apps", app, "suites", suite}
	case v.Suite != "":
		return []string{"apps", app, "suite"}
	case s.isApp(v.App):
		return []string{"apps", cmp.Or(v.App, s.App)}
	case s.Suite != "":
		return []string{"test", "suites", s.Suite}
	}
	return []string{"test"}
}

// Run follows one run from its first event to its summary.
type Run struct {
	Subject
	// ShowViolationsAtOnce shows each violation in full as it happens, for a run that lasts until it is stopped.
	ShowViolationsAtOnce bool
	// Verbose shows every step and proof, and long tails of all logs. Otherwise an app that starts gets one line.
	Verbose bool
	// Learning is set for a run with --learn.
	Learning bool
	// JSONOutput says that a program reads the tests' results. A quiet run then adds nothing to failed tests either,
	// because gotestsum takes each line on stderr for an error, and then reruns no test.
	JSONOutput bool
	// Suites are the suites that the run could have covered. Each is removed when it begins.
	Suites []string

	c       *Console
	started time.Time

	mu     sync.Mutex
	brief  brief
	steps  []step
	proofs []*proof
	config *yamltree.Node
	policy guard.Strictness

	announced, warned          int
	homeWrites, checkoutWrites []guard.Written

	limits limits
	// testsEnded is set once a learning run of tests has its result. edited is the file that received the result.
	testsEnded bool
	learned    []guard.Violation
	edited     string

	quiet, showsWeakGuard bool
	held                  strings.Builder
	// hints are the notices that may explain why tests failed.
	hints []string

	// unguarded lists the suites that ran without the guard, as APP or APP:NAME.
	unguarded []string
	// logTails holds the merged tail of the stack's logs at each failure.
	logTails []string
}

// A proof is what is known about the isolation of one app or test run.
type proof struct {
	// name appears in the JSON report, and label on the console.
	name, label string
	guard       guard.Status
	exceptions  []string
	paths       []harness.StatePath
	// ofCommand is set if the subject is not an app. ranTests and ranNoTest are both false if neither is known.
	ofCommand, ranTests, ranNoTest bool
}

// Begin starts to follow a run.
func (c *Console) Begin(s Subject) *Run { return &Run{Subject: s, c: c, started: time.Now()} }

// Progress shows an event and keeps what the summary needs.
func (r *Run) Progress(e harness.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := r.Title()
	if e.App != "" && r.isApp(e.App) {
		name = e.App
	}
	subject := cmp.Or(suiteLabel(e.Suite), name)
	name = r.label(e, name)
	m := r.c.message()
	switch e.Kind {
	case harness.StepBegan:
		r.Suites = slices.DeleteFunc(r.Suites, func(suite string) bool { return suite == e.Suite })
		r.brief.begin(name, e.Step)
	case harness.StepWaiting:
		if !r.showsStatus() || !r.brief.wait(name, e.Step, waiting(e.Text)) {
			m.add(dim, "%s: %-7s %6s  %s", name, e.Step, Span(e.Took), waiting(e.Text))
		}
	case harness.StepEnded:
		r.steps = append(r.steps, step{
			App: e.App, Suite: e.Suite, Step: e.Step, Seconds: e.Took.Seconds(), Failed: e.Err != nil,
		})
		r.brief.end(name, e.Step, e.Took)
		r.addStep(m, name, e)
	case harness.Notice:
		m.addLines(yellow, name+": ", "  ", e.Text)
		if e.Step == "test" {
			r.hints = append(r.hints, e.Text)
		}
	case harness.Guarded:
		p := r.proof(subject)
		p.label, p.guard, p.exceptions = cmp.Or(suiteLabel(e.Suite), name), e.Guard, e.Exceptions
		p.ofCommand = !r.isApp(e.App) || r.Verb != "" || e.Suite != ""
		if r.Verbose || !e.Guard.Can().SeeAllCalls || e.Guard.Caveat != "" {
			m.addGuard(p.label+": ", e.Guard)
		}
		r.addPolicy(m, p.label, e.Policy)
		if r.showsWeakGuard && (!e.Guard.Can().Report || e.Guard.Caveat != "") {
			r.endQuiet()
		}
	case harness.Proved:
		// The proof runs several times; show its table only when it changes.
		if p := r.proof(subject); !slices.Equal(p.paths, e.Paths) {
			p.paths = e.Paths
			if r.Verbose {
				m.addPaths(name, e.Paths)
			}
		}
	case harness.Violated:
		r.announce(m, name, e.Violation)
	case harness.WroteHome:
		r.homeWrites = append(r.homeWrites, e.Files...)
		const heading = "the tests wrote %s to their scratch home, which is your real one in a plain run:"
		r.addWritten(m, heading, "file", e.Files)
	case harness.WroteCheckout:
		r.checkoutWrites = append(r.checkoutWrites, e.Files...)
		r.addWritten(m, "the tests left %s in the checkout:", "file", e.Files)
	case harness.Ignored, harness.LookedInHome, harness.NotPassed, harness.ModulesNotRun, harness.NeedsUnused:
		r.limits.add(e)
	case harness.RanTests:
		r.proof(subject).ranTests = true
	case harness.RanNoTest:
		r.proof(subject).ranNoTest = true
	case harness.Learned:
		r.testsEnded, r.learned = true, e.Violations
	case harness.Unguarded:
		r.unguarded = append(r.unguarded, e.Suite)
	case harness.LogTail:
		r.logTails = append(r.logTails, e.Text)
	}
	r.updateStatus()
	r.show(m)
}

// addStep shows a step that has ended.
func (r *Run) addStep(m *message, name string, e harness.Event) {
	const format = "%s: %-7s %6s%s"
	changesLiveStack := r.ShowViolationsAtOnce && (e.Step == "restart" || e.Step == "reset")
	switch {
	case e.Err != nil:
		m.add(red, format, name, e.Step, Span(e.Took), "  failed")
	case r.Verbose || changesLiveStack:
		m.add(unstyled, format, name, e.Step, Span(e.Took), strings.TrimRight("  "+e.Text, " "))
	default:
		r.brief.addStarted(m, name, e)
	}
}

// addPolicy shows the policy of a run of tests. An app has none.
func (r *Run) addPolicy(m *message, label string, policy guard.Strictness) {
	r.policy = cmp.Or(policy, r.policy)
	switch {
	case policy == "":
	case r.Learning:
		m.add(yellow, "%s: policy: %s, learning: only what standard refuses is blocked", label, policy)
	case r.Verbose:
		m.add(unstyled, "%s: policy: %s", label, policy)
	}
}

func waiting(text string) string {
	switch {
	case text == "":
		return "still running"
	case strings.HasPrefix(text, "waiting"):
		return text
	}
	return "waiting for " + text
}

func (r *Run) proof(name string) *proof {
	i := slices.IndexFunc(r.proofs, func(p *proof) bool { return p.name == name })
	if i < 0 {
		i = len(r.proofs)
		r.proofs = append(r.proofs, &proof{name: name, label: name})
	}
	return r.proofs[i]
}

// Guard shows a level and, if it cannot report violations, why it was chosen and what it misses.
func (c *Console) Guard(status guard.Status) {
	m := c.message()
	m.addGuard("", status)
	m.send()
}

func (m *message) addGuard(prefix string, status guard.Status) {
	if status.Can().SeeAllCalls {
		m.add(unstyled, "%sguard: %s", prefix, status.Level)
		if status.Caveat != "" {
			m.add(yellow, "  warning: %s", status.Caveat)
		}
		return
	}
	m.add(yellow, "%sguard: %s (%s)", prefix, status.Level, status.Why)
	for _, gap := range status.Gaps() {
		m.add(yellow, "  not enforced: %s", gap)
	}
}

func (m *message) addPaths(name string, paths []harness.StatePath) {
	m.add(unstyled, "%s: %s proven", name, Count(len(paths), "path"))
	rows := make([][]string, len(paths))
	for i, p := range paths {
		rows[i] = []string{p.Key, p.In, p.Path}
	}
	m.addTable("  ", rows)
}

const suitePrefix = "suite "

// suiteLabel tells an app's suite, given as APP or APP:NAME, from the app. It is "" for none.
func suiteLabel(suite string) string {
	if suite == "" {
		return ""
	}
	return suitePrefix + suite
}

// label returns the prefix of the lines about an event of the named app or tests. An app that the subject needs is
// shown as web/db, because stacks that run side by side may each have a db.
func (r *Run) label(e harness.Event, name string) string {
	switch {
	case e.Suite != "":
		return e.Suite
	case r.App != "" && name != r.App:
		return r.App + "/" + name
	}
	return name
}

// Quiet holds back all progress until it is known that the run fails.
func (r *Run) Quiet() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.quiet = true
}

// QuietIfGuarded is [Run.Quiet] for a user who has not asked for silence, and so must still be told of a weak guard.
func (r *Run) QuietIfGuarded() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.quiet, r.showsWeakGuard = true, true
}

func (r *Run) show(m *message) {
	if r.quiet {
		r.held.WriteString(m.b.String())
	} else if m.b.Len() > 0 {
		m.send()
	}
}

// endQuiet shows what was held back.
func (r *Run) endQuiet() {
	if r.held.Len() > 0 {
		_, _ = r.c.Write([]byte(r.held.String()))
	}
	r.quiet = false
	r.held.Reset()
}

// Warn shows a text at once, even in a quiet run.
func (r *Run) Warn(text string) {
	m := r.c.message()
	m.addLines(yellow, r.Title()+": ", "  ", text)
	m.send()
}
