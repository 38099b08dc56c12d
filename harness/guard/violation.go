package guard

import (
	"strconv"
	"strings"
)

// Op is the kind of access that a process tried.
type Op string

// The kinds of access.
const (
	Read    Op = "read"
	Write   Op = "write"
	Stat    Op = "stat"
	Exec    Op = "exec"
	Connect Op = "connect"
	Bind    Op = "bind"
	Signal  Op = "signal"
	// Call is a system call that the guard cannot judge, and so refuses.
	Call Op = "call"
)

// Rules lists exceptions: the `allow` and `ignore` keys of scratch.yaml.
type Rules struct {
	// Read and Write hold files and folders; a folder covers what is below it,
	// and Write implies Read. In all paths, * matches any part of one element.
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// List holds folders whose listing may be read, but nothing below them.
	List []string `json:"list,omitempty"`
	// Create holds folders in which new files may be created, and then changed or removed, as under Standard in the
	// checkout. It implies Read. It never covers a file that was there before the run, or a git folder.
	Create []string `json:"create,omitempty"`
	// Connect and Bind hold HOST:PORT (HOST is an IP address or localhost, PORT
	// may be LOW-HIGH or *), the path of a Unix socket, or @NAME for an abstract one.
	Connect []string `json:"connect,omitempty"`
	Bind    []string `json:"bind,omitempty"`
	// Signal holds the names of outside processes, as ps prints them.
	Signal []string `json:"signal,omitempty"`
	// Call holds the targets of Call violations. They can only be ignored.
	Call []string `json:"call,omitempty"`
}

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
	// Test, File and Line are set where the guilty test is known. Otherwise
	// Running lists the tests that were running.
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
	words := []string{string(v.Op), show(v.Target)}
	for i := 1; i < len(v.Args); i++ {
		words = append(words, show(v.Args[i]))
	}
	return strings.Join(words, " ")
}

func show(word string) string {
	quoted := strconv.Quote(word)
	if word == "" || strings.Contains(word, " ") || quoted[1:len(quoted)-1] != word {
		return quoted
	}
	return word
}
