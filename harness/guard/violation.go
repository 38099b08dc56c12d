package guard

import (
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// Op is the kind of access that a process tried. Its value is the name of the constant in lower case.
type Op = decision.Op

// The kinds of access.
const (
	Read    = decision.Read
	Write   = decision.Write
	Stat    = decision.Stat
	Exec    = decision.Exec
	Connect = decision.Connect
	Bind    = decision.Bind
	Signal  = decision.Signal
	// Call is a system call that the guard cannot judge, or that changes the machine or another program's object.
	Call = decision.Call
)

// Class says how serious a violation is.
type Class = decision.Class

// The classes.
const (
	// Harmful violations are refused under both policies.
	Harmful = decision.Harmful
	// Unlisted violations are refused only under Strict.
	Unlisted = decision.Unlisted
)

// These values of [Violation.Reason] are the ones that callers act on.
const (
	ReasonHome    = decision.ReasonHome
	ReasonSource  = decision.ReasonSource
	ReasonOutside = decision.ReasonOutside
	ReasonNoLease = decision.ReasonNoLease
	ReasonDNS     = decision.ReasonDNS
)

// Violation is one distinct access that the guard blocked.
type Violation struct {
	Op Op `json:"op"`
	// Target is the path, address, program, process name or system call.
	Target string `json:"target"`
	// Args is a refused program's command line, from its first word.
	Args []string `json:"args,omitempty"`
	// Reason says in a few words why it was refused, such as "real home".
	Reason string `json:"reason"`
	// Class says whether Standard would refuse it too.
	Class Class `json:"class,omitempty"`
	// Pending is set only in an early warning: the test keeps dialing an address at which nobody listens. That is no
	// violation if the test opens the address itself before it ends.
	Pending bool `json:"pending,omitempty"`
	// Count is how often it was tried.
	Count int `json:"count"`

	// App is set for an app, Package for a Go test.
	App     string `json:"app,omitempty"`
	Package string `json:"package,omitempty"`
	// Suite is set with App for an isolated suite of that app: APP:NAME, or APP for the one without a name.
	Suite string `json:"suite,omitempty"`
	// Test, File and Line are set if the test that made the call is known. Otherwise Running lists the tests that were
	// running.
	Test    string   `json:"test,omitempty"`
	File    string   `json:"file,omitempty"`
	Line    int      `json:"line,omitempty"`
	Running []string `json:"running,omitempty"`
	// Case is the Ginkgo spec, the testscript script or the test of a Node file that Test was running.
	Case string `json:"case,omitempty"`
	// Process names the process that tried, unless it is the test binary itself.
	Process string `json:"process,omitempty"`
	PID     int    `json:"pid,omitempty"`

	// Advice says how to avoid the access; it may span lines.
	Advice string `json:"advice,omitempty"`
	// Fix is the configuration that would keep it from failing the run.
	Fix Fix `json:"fix,omitzero"`
}

// Fix is configuration that keeps a violation, and others of its kind, from failing a run. It never allows a harmful
// access: that gets Ignore. Every value is spelled as scratch.yaml wants it.
type Fix struct {
	Allow     Rules    `json:"allow,omitzero"`
	Ignore    Rules    `json:"ignore,omitzero"`
	Lease     string   `json:"lease,omitempty"`
	Toolchain string   `json:"toolchain,omitempty"`
	Program   *Program `json:"program,omitempty"`
}

// What describes the access on one line, such as "write /home/dev/x".
// Control characters in a path or argument are quoted, never printed raw.
func (v Violation) What() string {
	words := []string{string(v.Op), decision.QuoteWord(v.Target)}
	for i := 1; i < len(v.Args); i++ {
		words = append(words, decision.QuoteWord(v.Args[i]))
	}
	return strings.Join(words, " ")
}

// Written is a file or directory that a test was allowed to create, and left behind.
type Written struct {
	// Path starts with ~/ for the scratch home, and is relative to the repo for the checkout.
	Path string `json:"path"`
	// Suite, Package, Test, File and Line say who wrote it, as in a Violation.
	Suite   string `json:"suite,omitempty"`
	Package string `json:"package,omitempty"`
	Test    string `json:"test,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
}
