package enforce

import (
	"maps"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// Limits that keep the supervisor small and quick under a flood.
const (
	maxViolations = 1000
	maxBytes      = 4 << 20
	maxTouched    = 4096
	// A repeated access is traced to its test this often, and then only now and again.
	alwaysBlamed = 200
	blameEvery   = 1024
)

// ledger counts distinct violations, and what the tree used.
type ledger struct {
	list     []guard.Violation
	accesses map[string]*access
	bytes    int
	omitted  int
	touched  map[string]bool
	external bool
}

type access struct {
	tries, last int
	by          map[culprit]int
}

type culprit struct {
	test, file, process string
	line                int
}

// add counts a violation, and returns it if it is the first of its kind.
func (l *ledger) add(v guard.Violation, blame func(*guard.Violation)) *guard.Violation {
	key := strings.Join(append([]string{string(v.Op), v.Target, v.Reason}, v.Args...), "\x00")
	a, full := l.accesses[key], len(l.list) >= maxViolations || l.bytes >= maxBytes
	if a == nil {
		if full {
			l.omitted++
			return nil
		}
		if l.accesses == nil {
			l.accesses = map[string]*access{}
		}
		a = &access{by: map[culprit]int{}}
		l.accesses[key] = a
	}
	var first *guard.Violation
	if a.tries++; a.tries <= alwaysBlamed || a.tries%blameEvery == 0 {
		blame(&v)
		who := culprit{v.Test, v.File, v.Process, v.Line}
		if at, known := a.by[who]; known {
			a.last = at
		} else if !full {
			a.last, a.by[who] = len(l.list), len(l.list)
			l.list, l.bytes = append(l.list, v), l.bytes+len(key)
			first = &l.list[a.last]
		}
	}
	l.list[a.last].Count++
	return first
}

func (l *ledger) touch(path string, opened bool) {
	if l.touched == nil {
		l.touched = map[string]bool{}
	}
	if before, known := l.touched[path]; known || len(l.touched) < maxTouched {
		l.touched[path] = before || opened
	} else {
		l.external = true
	}
}

func (l *ledger) findings() Findings {
	return Findings{slices.Clone(l.list), l.omitted, maps.Clone(l.touched), l.external}
}
