package project

import (
	"maps"
	"slices"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/ports/yamltree"
)

// onlySuite reads an app's `suite`: a command, or the map form of an entry of its `suites`.
func onlySuite(spec *harness.Spec) shape {
	long := appSuiteShape(new(harness.Suite))
	long.read = func(at place, n *yamltree.Node) { addSuite(spec, "").read(at, n) }
	return textOrMap(command(&spec.Suite), long)
}

func namedSuites(spec *harness.Spec) shape {
	sample := func() shape { return commandOrSuite(new(harness.Suite)) }
	return named(sample, func(at place, pair yamltree.Pair) (shape, place) {
		if pair.Key == "" {
			at.malformed(pair.Line, "a suite needs a name")
		}
		spec.Suites = append(spec.Suites, harness.Suite{Name: pair.Key})
		return commandOrSuite(&spec.Suites[len(spec.Suites)-1]), at.down(pair.Key)
	})
}

func addSuite(spec *harness.Spec, name string) shape {
	spec.Suites = append(spec.Suites, harness.Suite{Name: name})
	return appSuiteShape(&spec.Suites[len(spec.Suites)-1])
}

func commandOrSuite(s *harness.Suite) shape { return textOrMap(command(&s.Run), appSuiteShape(s)) }

func appSuiteShape(s *harness.Suite) shape {
	var isolate *bool
	// A suite has the guard level of its app.
	policy := slices.DeleteFunc(policyKeys(&s.Env, &s.Pass, &s.Toolchains, new(guard.Level), &s.Allow, &s.Ignore),
		func(k key) bool { return k.name == "guard" })
	all := object(append([]key{
		{"run", command(&s.Run), "The suite's command."},
		{"timeout", duration(&s.Timeout), "Ends the suite and fails it. Default: no limit."},
		{"isolate", boolean(&isolate), "With false, the suite runs unguarded, in the caller's environment and home. " +
			"Default: true."},
	}, policy...)...)
	read := all.read
	all.read = func(at place, n *yamltree.Node) {
		read(at, n)
		s.Unguarded = isolate != nil && !*isolate
	}
	return all
}

func cloneSuites(suites []harness.Suite) []harness.Suite {
	suites = slices.Clone(suites)
	for i := range suites {
		s := &suites[i]
		s.Env = maps.Clone(s.Env)
		cloneLists(&s.Run, &s.Pass, &s.Toolchains)
		cloneRules(&s.Allow, &s.Ignore)
	}
	return suites
}
