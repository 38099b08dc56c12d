package policy

import (
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// numbered matches the process id or the random number in a temporary file's name.
var numbered = lazy.Regexp(`\d{3}`)

// Advise fills in how to avoid a violation, and the configuration that would
// let it pass. A lease and a program's rule are left to the caller.
func (in Inputs) Advise(v guard.Violation) guard.Violation {
	in = in.withDefaults()
	const useRoot = "Point the app at a path in $SCRATCH_ROOT"
	var advice string
	switch v.Op {
	case guard.Read, guard.Stat:
		v.Fix.Allow.Read = []string{in.Spell(v.Target)}
		advice = in.testOrApp("Give the code a path under t.TempDir or testdata", useRoot)
	case guard.Write:
		v.Fix.Allow.Write = []string{in.Spell(v.Target)}
		advice = in.testOrApp("Use t.TempDir", useRoot)
		if numbered().MatchString(filepath.Base(v.Target)) {
			advice = "If this name changes with every run, only a rule for its folder can allow it.\n" + advice
		}
	case guard.Connect:
		v.Fix.Allow.Connect = []string{in.spellAddress(v.Target)}
		advice = in.testOrApp("Dial a server that the test starts itself", "Boot that server too, with needs")
	case guard.Bind:
		v.Fix.Allow.Bind = []string{in.spellAddress(v.Target)}
		advice = in.testOrApp("Listen on 127.0.0.1:0", "Make the app listen on $PORT, or list a further port in ports")
	case guard.Signal:
		v.Fix.Allow.Signal = []string{expand.Quote(v.Target)}
		advice = "Signal only processes that the run started"
	case guard.Call:
		v.Fix.Ignore.Call = []string{expand.Quote(v.Target)}
		advice = "The call stays refused; do without it"
	case guard.Exec:
		advice = "Call a fake instead"
		if v.Reason == guard.ReasonHome {
			v.Fix.Allow.Read = []string{in.Spell(v.Target)} // the test only searched for a missing program
		}
	}
	if v.Reason == guard.ReasonNoLease {
		v.Fix.Allow = guard.Rules{}
		advice = "Test without a socket"
	}
	if v.Reason == guard.ReasonDNS {
		advice = "Use localhost or an address, and turn off update checks and telemetry"
	}
	if text, name := toolchain.ExplainShim(v, in.Programs, in.Toolchains); text != "" {
		v.Fix, advice = guard.Fix{Toolchain: name, Program: v.Fix.Program}, text
	} else if name := toolchain.Suggest(v, in.Toolchains); name != "" {
		v.Fix = guard.Fix{Toolchain: name, Program: v.Fix.Program}
		advice = "This runtime needs its toolchain under a scratch home; add toolchains: [" + name + "]."
	}
	v.Advice = strings.TrimSpace(v.Advice + "\n" + advice)
	return v
}

func (in Inputs) testOrApp(test, app string) string {
	if in.Test {
		return test
	}
	return app
}

// Spell writes a path as scratch.yaml wants it, so that it also works in another checkout.
func (in Inputs) Spell(path string) string {
	in = in.withDefaults()
	repo, home := fspath.Resolve(in.Repo), fspath.Resolve(in.Home)
	switch {
	case fspath.Below(path, repo) && !fspath.AboveAny(repo, in.Homes):
		rel, _ := filepath.Rel(repo, path)
		path = "./" + filepath.ToSlash(rel)
	case in.Home != "" && fspath.Below(path, home) && fspath.WithinAny(path, in.Homes):
		rel, _ := filepath.Rel(home, path)
		path = "~/" + filepath.ToSlash(rel)
	}
	return expand.Quote(path)
}

func (in Inputs) spellAddress(target string) string {
	if filepath.IsAbs(target) {
		return in.Spell(target)
	}
	return expand.Quote(target)
}
