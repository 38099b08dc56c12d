package gotest

import (
	"regexp"
	"strings"
)

// A pass is one run of a test binary. The kernel cannot tell goroutines apart, so a test with a lease of its own runs
// alone, in its own pass.
type pass struct {
	flags  testFlags
	leased bool
}

// passes splits a run so that each selected test runs exactly once. The tests without a lease run in the last pass,
// which prints the package's coverage.
func passes(flags testFlags, leased []string) []pass {
	if len(leased) == 0 || flags.value("list") != "" {
		return []pass{{flags: flags}}
	}
	var all []pass
	rest := flags
	for _, test := range leased {
		own, kind := flags.with("run", "^$").with("bench", "").with("fuzz", ""), TestKind(test)
		selected := false
		narrow := func(flag string) bool {
			filter, ok := onlyTest(flags.value(flag), test)
			if ok {
				own, selected = own.with(flag, filter), true
			}
			return ok
		}
		if kind != "Benchmark" {
			narrow("run")
		} else if flags.value("bench") != "" {
			narrow("bench")
		}
		if kind == "Fuzz" && flags.value("fuzz") != "" && narrow("fuzz") {
			rest = rest.with("fuzz", "")
		}
		if selected {
			all = append(all, pass{own, true})
		}
	}
	skip := "^(" + strings.Join(leased, "|") + ")$"
	if user := flags.value("skip"); user != "" {
		skip += "|" + user
	}
	return append(all, pass{flags: rest.with("skip", skip)})
}

// onlyTest narrows a filter of -run to one top-level test, and reports whether it selects that test.
func onlyTest(filter, test string) (string, bool) {
	var kept []string
	for _, alternative := range splitFilter(filter, '|') {
		levels := splitFilter(alternative, '/')
		if matched, _ := regexp.MatchString(levels[0], test); matched {
			levels[0] = "^" + test + "$"
			kept = append(kept, strings.Join(levels, "/"))
		}
	}
	return strings.Join(kept, "|"), len(kept) > 0
}

// splitFilter cuts a filter where package testing does: outside brackets and parentheses.
func splitFilter(filter string, at byte) (parts []string) {
	start, brackets, parens := 0, 0, 0
	for i := 0; i < len(filter); i++ {
		switch c := filter[i]; {
		case c == '\\':
			i++
		case c == '[':
			brackets++
		case c == ']':
			brackets = max(brackets-1, 0)
		case brackets > 0:
		case c == '(':
			parens++
		case c == ')':
			parens--
		case c == at && parens == 0:
			parts, start = append(parts, filter[start:i]), i+1
		}
	}
	return append(parts, filter[start:])
}

// TestKind returns Test, Benchmark, Fuzz or Example for the name of such a function, and else "".
func TestKind(name string) string {
	for _, kind := range []string{"Test", "Benchmark", "Fuzz", "Example"} {
		if strings.HasPrefix(name, kind) && !strings.ContainsAny(name, ` \/|.*+?^$()[]{}:-`) {
			return kind
		}
	}
	return ""
}
