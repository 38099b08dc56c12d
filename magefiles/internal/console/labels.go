package console

import (
	"strings"

	"github.com/scratchkit/scratchkit/harness"
)

const suitePrefix = "suite "

// suiteLabel tells an app's suite, given as APP or APP:NAME, from the app. It is "" for none.
func suiteLabel(suite string) string {
	if suite == "" {
		return ""
	}
	return suitePrefix + suite
}

// label starts the lines about an event of the app or the tests called name. An app that the subject needs is shown
// as web/db, because stacks that run side by side may each have a db.
func (r *Run) label(e harness.Event, name string) string {
	switch {
	case e.Suite != "":
		return e.Suite
	case r.App != "" && name != r.App:
		return r.App + "/" + name
	}
	return name
}

// notGuarded ends the last line of a run in which a suite had no guard.
func (r *Run) notGuarded() string {
	var names []string
	for _, suite := range r.unguarded {
		if _, name, isNamed := strings.Cut(suite, ":"); isNamed {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "the suite was not guarded, as it has isolate: false"
	}
	return "the suite was not guarded (" + strings.Join(names, ", ") + "), as it has isolate: false"
}
