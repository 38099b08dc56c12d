package hook

import (
	"os"
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
)

// A launch is a permitted start of a program.
type launch struct {
	// rule is the program rule that it runs under, or guard.FromTests.
	rule   string
	origin blame.Site
	args   []string
	// confirmed is set once the parent has said which process it has started.
	confirmed bool
}

// family remembers the programs that askers have started.
type family struct {
	// askers are the processes that have said hello.
	askers map[int]bool
	// started holds launches by the id of their process.
	started map[int]launch
	// starting holds those whose process is not known yet, by their parent and then by their id.
	starting map[int]map[string]launch
}

func newFamily() family {
	return family{askers: map[int]bool{}, started: map[int]launch{}, starting: map[int]map[string]launch{}}
}

func (f *family) expect(parent int, id string, l launch) {
	if f.starting[parent] == nil {
		f.starting[parent] = map[string]launch{}
	}
	f.starting[parent][id] = l
}

func (f *family) confirm(parent int, id string, child int) {
	l, expected := f.starting[parent][id]
	delete(f.starting[parent], id)
	if !expected || child <= 0 {
		return
	}
	// The child may already have replaced itself with another program, whose launch counts. A confirmed launch is
	// that of an earlier process with the same id.
	if known, ok := f.started[child]; ok && !known.confirmed {
		l = known
	}
	l.args, l.confirmed = nil, true
	f.started[child] = l
}

// launchOf returns the launch of a process, or else that of its nearest ancestor. A child may ask before its parent
// has said which process it has started. It is then known by its arguments.
func (f *family) launchOf(pid, parent int, args []string) launch {
	for ; pid > 1 && pid != os.Getpid(); pid, parent = parent, parentOf(parent) {
		if l, known := f.started[pid]; known {
			return l
		}
		for _, l := range f.starting[parent] {
			if len(f.starting[parent]) == 1 || slices.Equal(l.args, args) {
				return l
			}
		}
	}
	return launch{rule: guard.FromTests}
}

// IsAncestor reports whether this process descends from another.
func IsAncestor(other int) bool {
	pid := os.Getppid()
	for pid > 1 && pid != other {
		pid = parentOf(pid)
	}
	return pid > 0 && pid == other
}
