package enforce

import (
	"maps"
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// family remembers under which rule, and by which test, each program was started.
type family struct {
	members map[int]member
	limit   int
	ran     map[string]bool
}

type member struct {
	started uint64
	// from is the rule that it runs under, or guard.FromTests.
	from   string
	origin site
	// awaits is the interpreter that it has yet to become.
	awaits string
}

func (f *family) empty() bool { return f.members == nil }

func (f *family) adopt(pid int, m member) {
	if f.members == nil {
		f.members, f.ran = map[int]member{}, map[string]bool{}
	}
	if len(f.members) >= f.limit {
		maps.DeleteFunc(f.members, func(pid int, m member) bool {
			info, alive := proc.Stat(pid)
			return !alive || info.Started != m.started
		})
		f.limit = 2*len(f.members) + 256
	}
	info, _ := proc.Stat(pid)
	m.started = info.Started
	f.members[pid], f.ran[m.from] = m, true
}

// of finds the record of a process, or else of the one that it was forked from.
func (f *family) of(pid int, p *guard.Policy) (m member, itself bool) {
	for info, ok := proc.Stat(pid); ok && info.PID != self; info, ok = proc.Stat(info.Parent) {
		if m, known := f.members[info.PID]; known && m.started == info.Started {
			return m, info.PID == pid
		}
	}
	// An orphan has lost that line. It is known by its executable, if at all.
	exe := fspath.Resolve(proc.Path(pid, "exe"))
	if exe == p.Self || len(p.Programs) == 0 {
		return member{from: guard.FromTests}, false
	}
	for _, fits := range []func(guard.Rule) bool{
		func(r guard.Rule) bool { return r.Path == exe },
		func(r guard.Rule) bool { return r.AnyChildren },
		func(guard.Rule) bool { return true },
	} {
		if i := slices.IndexFunc(p.Programs, func(r guard.Rule) bool { return f.ran[r.Name] && fits(r) }); i >= 0 {
			return member{from: p.Programs[i].Name}, false
		}
	}
	return member{from: guard.FromTests}, false
}
