package policy

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// An adviser works out the settings for the violations of one policy.
//
// An unlisted access gets a setting that is as general as it can be without covering a harmful one: a run stops
// before it has shown all that it needs, and a learning run keeps only one example for each setting. A harmful access
// gets the narrowest entry of `ignore`, which keeps it refused, unless it reads through a symlink in the checkout.
type adviser struct {
	Inputs
	policy *decision.Policy
}

// Advise fills in how to avoid a violation, and the settings that keep it from failing the next run.
// p is the policy that was built from in.
func (in Inputs) Advise(p *decision.Policy, v guard.Violation) guard.Violation {
	a := adviser{in.withDefaults(), p}
	advice := a.codeAdvice(v)
	if text, fix, ok := a.toolchainAdvice(&v); ok {
		advice, v.Fix = text, fix
	} else if v.Class == guard.Unlisted {
		v.Fix = a.allow(v)
	} else if symlink := v.Fix.Allow.Read; v.Op == guard.Read && len(symlink) == 1 {
		advice = a.Spell(symlink[0]) + " is reached through a symlink that leads out of the checkout. " +
			"Replace the symlink with a copy"
		v.Fix = guard.Fix{Allow: guard.Rules{Read: []string{a.Spell(symlink[0])}}}
	} else {
		v.Fix = guard.Fix{Ignore: a.ignore(v)}
		if v.Op != guard.Call && !reflect.ValueOf(v.Fix).IsZero() {
			advice += ".\nWith ignore it stays refused but fails no run. If it must go through, write an allow by hand."
		}
	}
	v.Advice = strings.TrimSpace(v.Advice + "\n" + advice)
	return v
}

// codeAdvice says how to change the test or the app.
func (a adviser) codeAdvice(v guard.Violation) string {
	const useRoot = "Point the app at a path in $SCRATCH_ROOT"
	tempDir := "$TMPDIR"
	if a.policy.Suite == "" || strings.HasSuffix(v.File, "_test.go") {
		tempDir = "t.TempDir"
	}
	testOrApp := func(test, app string) string {
		if a.Test {
			return test
		}
		return app
	}
	switch {
	case v.Reason == guard.ReasonNoLease:
		return "Test without a socket"
	case v.Reason == guard.ReasonDNS:
		return "Use localhost or an address, and turn off update checks and telemetry"
	case v.Op == guard.Write && v.Reason == guard.ReasonSource && a.inGitDir(v.Target):
		return "Run git in a temporary repository, made in " + testOrApp(tempDir, "$SCRATCH_ROOT")
	case v.Op == guard.Write && v.Class == guard.Harmful && a.Test && a.isUntracked(v.Target):
		return "git does not track " + a.Spell(v.Target) + ". If it is generated, remove it once: " +
			"under standard, what a guarded run leaves is the next run's own. Otherwise use " + tempDir
	case v.Op == guard.Write:
		return testOrApp("Use "+tempDir, useRoot)
	case v.Op == guard.Connect:
		return testOrApp("Dial a server that the test starts itself, or list an app with that port in test.needs",
			"Boot that server too, with needs")
	case v.Op == guard.Bind:
		return testOrApp("Listen on 127.0.0.1:0", "Make the app listen on $PORT, or list a further port in ports")
	case v.Op == guard.Signal:
		return "Signal only processes that the run started"
	case v.Op == guard.Call:
		return "The call stays refused; do without it"
	case v.Op == guard.Exec:
		return "Call a fake instead"
	}
	return testOrApp("Give the code a path under "+tempDir+" or testdata", useRoot)
}

// isUntracked reports whether a path is in a git checkout, and holds nothing that git tracks.
func (a adviser) isUntracked(path string) bool {
	wider := a.policy.Wider
	return len(wider.GitDirs) > 0 && fspath.WithinAny(path, wider.Checkouts) && exists(path) && !a.tracked(path)
}

func (in Inputs) tracked(pattern string) bool { return in.Tracked != nil && in.Tracked(pattern) }

func (a adviser) inGitDir(path string) bool {
	return fspath.WithinAny(path, a.policy.Wider.GitDirs) || strings.Contains(filepath.ToSlash(path), "/.git/")
}

// toolchainAdvice returns the advice for a violation that a missing toolchain or a version manager's shim caused. If
// adding the toolchain fixes the violation, it also changes the violation's class to unlisted.
func (a adviser) toolchainAdvice(v *guard.Violation) (advice string, fix guard.Fix, ok bool) {
	name := v.Fix.Toolchain
	switch {
	case v.Op == guard.Exec && (v.Reason != guard.ReasonHome || a.policy.EnforcesStandard()):
		return "", fix, false
	case name != "":
	case a.policy.EnforcesStandard():
		// The run had every toolchain already, so adding one would not help.
		if text, _ := toolchain.ExplainShim(*v, a.Programs, a.Toolchains); text != "" && v.Class != guard.Unlisted {
			return text, guard.Fix{Ignore: a.ignore(*v)}, true
		}
	default:
		if advice, name = toolchain.ExplainShim(*v, a.Programs, a.Toolchains); advice == "" {
			name = toolchain.Suggest(*v, a.Toolchains)
		}
		// A runtime can also access private files, so the name of the process does not decide the class.
		byPath := guard.Violation{Op: v.Op, Target: v.Target, Reason: v.Reason}
		isCertain := advice != "" || toolchain.Suggest(byPath, a.Toolchains) != ""
		if name != "" && v.Reason == guard.ReasonHome && isCertain {
			v.Class = guard.Unlisted
		}
	}
	if advice == "" && name != "" {
		advice = "This runtime needs its toolchain under a scratch home; add toolchains: [" + name + "]."
	}
	return advice, guard.Fix{Toolchain: name}, advice != ""
}

// allow returns the settings for an unlisted access.
func (a adviser) allow(v guard.Violation) (fix guard.Fix) {
	switch {
	case v.Op == guard.Exec && v.Fix.Program != nil:
		return a.allowProgram(v)
	case v.Op == guard.Call, v.Op == guard.Signal, v.Op == guard.Connect && syspaths.SystemLog(v.Target),
		a.readsAsMissing(v):
		fix.Ignore = a.ignore(v) // Standard refuses it too, only quietly
	case v.Op == guard.Bind, v.Op == guard.Connect:
		if v.Reason != guard.ReasonNoLease {
			fix.Allow.Bind = anyPortOf(v.Target)
		}
		if a.Test {
			fix.Lease = "..." // also for a bind that is allowed, because the test will dial it
		}
	case v.Op == guard.Write:
		return a.allowWrite(v)
	default:
		fix.Allow = a.allowRead(v)
	}
	return fix
}

// readsAsMissing reports whether Standard would answer a stat in the real home as if nothing were there.
func (a adviser) readsAsMissing(v guard.Violation) bool {
	standard := *a.policy
	standard.Strictness = guard.Standard
	return v.Op == guard.Stat && v.Reason == guard.ReasonHome &&
		(!fspath.WithinAny(v.Target, a.policy.Homes) ||
			standard.File(decision.FileAccess{Op: guard.Stat, Path: v.Target}).Looked != "")
}

// anyPortOf returns the rules for every port of an address's host. Which of IPv4 and IPv6 a program uses depends on
// the machine.
func anyPortOf(target string) []string {
	address, err := netip.ParseAddrPort(target)
	switch {
	case err != nil:
		return nil
	case address.Addr().IsUnspecified():
		return []string{"0.0.0.0:*", "[::]:*"}
	case address.Addr().IsLoopback():
		return []string{"localhost:*"}
	}
	return []string{withAnyPort(target)}
}

func withAnyPort(target string) string { return target[:strings.LastIndexByte(target, ':')] + ":*" }

func (a adviser) allowWrite(v guard.Violation) (fix guard.Fix) {
	path := v.Target
	for _, checkout := range a.policy.Wider.Checkouts {
		if !fspath.Within(path, checkout) {
			continue
		}
		fix.Allow.Create = []string{a.Spell(checkout)}
		if a.Test && a.staysBehind(v) {
			// A symlink can be named only by a pattern, which must match nothing else.
			pattern := symlinkPattern(path)
			if !fspath.IsGlob(path) && len(fspath.Expand(pattern)) == 1 && !a.tracked(pattern) {
				fix.Allow.Write = []string{a.Spell(pattern)}
			}
		}
		return fix
	}
	if slices.Contains(a.policy.Wider.Temporary, filepath.Dir(path)) && !exists(path) {
		pattern := globTemporary(path)
		if filepath.Base(pattern) != "*" && !slices.ContainsFunc(fspath.Expand(pattern), exists) {
			return guard.Fix{Allow: guard.Rules{Write: []string{a.Spell(pattern)}}}
		}
	}
	if info, err := os.Lstat(path); err == nil && !info.IsDir() && !fspath.IsGlob(path) {
		// This is a hard link to a readable file. Under `create` it gets the error that makes programs copy instead.
		return guard.Fix{Allow: guard.Rules{Create: []string{a.Spell(path)}}}
	}
	return guard.Fix{Ignore: a.ignore(v)}
}

// staysBehind reports whether the next run may find a file that tests create in the checkout. Strict then needs
// `allow.write` for it.
func (a adviser) staysBehind(v guard.Violation) bool {
	name := filepath.Base(v.Target)
	isOwn, mayBeLink, isRandom := len(v.Fix.Allow.Create) > 0, len(v.Fix.Allow.Write) == 0, globName(name) != name
	switch {
	case a.policy.Learn:
		return isOwn && exists(v.Target) && !isRandom
	case exists(v.Target):
		return isOwn // an earlier run left it
	}
	return !mayBeLink && !isRandom
}

func (a adviser) allowRead(v guard.Violation) guard.Rules {
	path, wider := v.Target, a.policy.Wider
	// The files in a git directory differ from clone to clone, and a hidden file must be named to become visible.
	for _, whole := range slices.Concat(wider.GitDirs, a.policy.Hidden) {
		if fspath.Within(path, whole) && fspath.WithinAny(whole, slices.Concat(wider.Checkouts, wider.GitDirs)) {
			return guard.Rules{Read: []string{a.Spell(whole)}}
		}
	}
	pattern := globRandom(path)
	if fspath.WithinAny(path, a.Homes) && !fspath.WithinAny(path, wider.Checkouts) {
		pattern = path // a script on PATH, whose neighbours may be private
		if fspath.IsGlob(path) {
			return guard.Rules{}
		}
	}
	switch {
	case fspath.IsGlob(pattern) && fspath.LeadsToAny("/proc", []string{pattern}):
		return guard.Rules{} // it would cover the variables of other processes
	case fspath.IsDir(path) && len(v.Fix.Allow.Read) == 0:
		// A learning run sets Read for a directory that it noted as a whole.
		return guard.Rules{List: []string{a.Spell(pattern)}}
	}
	return guard.Rules{Read: []string{a.Spell(pattern)}}
}

// ignore returns the entry that keeps an access refused without a violation. It returns no entry if the entry would
// have to cover a whole home or checkout.
func (a adviser) ignore(v guard.Violation) (rules guard.Rules) {
	pattern := symlinkPattern(globRandom(v.Target))
	if createsAnew := len(v.Fix.Ignore.Write) > 0; createsAnew {
		pattern = symlinkPattern(globTemporary(v.Target))
	}
	if a.coversTooMuch(pattern) {
		pattern = v.Target
	}
	var entry []string
	if filepath.IsAbs(pattern) && !a.coversTooMuch(pattern) {
		entry = []string{a.Spell(pattern)}
	}
	switch {
	case v.Op == guard.Signal:
		rules.Signal = []string{expand.Quote(v.Target)}
	case v.Op == guard.Call:
		rules.Call = []string{expand.Quote(v.Target)}
	case v.Op == guard.Connect && !filepath.IsAbs(v.Target):
		rules.Connect = []string{ignoredAddress(v)}
	case v.Op == guard.Connect:
		rules.Connect = entry
	case v.Op == guard.Write:
		rules.Write = entry
	case fspath.IsDir(v.Target) && v.Op != guard.Exec:
		rules.List = []string{a.Spell(v.Target)}
	default:
		rules.Read = entry
	}
	return rules
}

func (a adviser) coversTooMuch(pattern string) bool {
	return slices.ContainsFunc(slices.Concat(a.Homes, a.policy.Wider.Checkouts), func(dir string) bool {
		return fspath.CoveredByAny(dir, []string{pattern}) ||
			fspath.CoveredByAny(filepath.Join(dir, "\x00"), []string{pattern}) // only a bare * matches that name
	})
}

// firstRandomPort starts the range from which Linux picks a free port. Other systems start higher.
const firstRandomPort = 32768

func ignoredAddress(v guard.Violation) string {
	address, err := netip.ParseAddrPort(v.Target)
	switch {
	case err != nil:
		return expand.Quote(v.Target)
	case v.Reason == guard.ReasonDNS:
		return decision.AnyHost + ":53" // each machine has its own resolver
	case address.Port() >= firstRandomPort:
		return fmt.Sprint(strings.TrimSuffix(withAnyPort(v.Target), "*"), firstRandomPort, "-65535")
	}
	return v.Target
}

// Spell writes a path in the form for scratch.yaml, relative to the repo or the home, so that it also works in another
// checkout.
func (in Inputs) Spell(path string) string {
	in = in.withDefaults()
	repo, home := fspath.Resolve(in.Repo), fspath.Resolve(in.Home)
	relative := func(start, from string) string {
		rel, _ := filepath.Rel(from, path)
		if rel == "." {
			return start
		} else if !filepath.IsLocal(rel) {
			return filepath.ToSlash(rel)
		}
		return start + "/" + filepath.ToSlash(rel)
	}
	switch {
	case fspath.Within(path, fspath.Checkout(repo, in.Homes)) && !fspath.AboveAny(repo, in.Homes):
		path = relative(".", repo)
	case in.Home != "" && fspath.Within(path, home) && fspath.WithinAny(path, in.Homes):
		path = relative("~", home)
	}
	return expand.Quote(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// allowProgram returns a rule that permits every use of a program, or what an existing rule lacks.
func (a adviser) allowProgram(v guard.Violation) guard.Fix {
	wanted := *v.Fix.Program
	fix := guard.Fix{Toolchain: v.Fix.Toolchain, Program: &wanted}
	if len(wanted.Run) == 0 {
		wanted.AnyChildren = a.Learn // a learning run does not note what the program went on to start
		return fix
	}
	rule := guard.Program{From: wanted.From, AnyChildren: true, AnyDescriptors: wanted.AnyDescriptors}
	first := a.firstWord(v, wanted.Run[0])
	switch first {
	case guard.FixtureScript:
		rule.Name, rule.SHA256 = "built", guard.AnyDigest
	case guard.AnyProgram:
		rule.Name = "any"
	default:
		rule.Name = filepath.Base(wanted.Run[0])
	}
	if rule.Name == guard.FromTests {
		rule.Name += "-program" // that name is reserved
	}
	rule.Run, rule.Pass = []string{first, "<rest>"}, []string{"*"}
	general := decision.Rule{Program: rule, Path: v.Target, Found: wanted.Run[0]}
	for _, name := range wanted.Pass {
		if !general.Passes(name) && !strings.Contains(name, "*") {
			rule.Pass = append(rule.Pass, name)
		}
	}
	fix.Program = &rule
	// Standard always gives a runtime the environment variables of its toolchain. Strict does so only if the toolchain
	// is named.
	if name := toolchain.Providing(wanted.Run[0]); fix.Toolchain == "" && !slices.Contains(a.Toolchains, name) {
		fix.Toolchain = name
	}
	return fix
}

// firstWord returns the first word of a program's rule, in a form that the next run finds, also on another machine.
func (a adviser) firstWord(v guard.Violation, seen string) string {
	name := filepath.Base(seen)
	calledAs := name
	if len(v.Args) > 0 {
		calledAs = filepath.Base(v.Args[0])
	}
	dirs := a.policy.PathWithoutShims()
	leadsToTarget := func(word string) bool {
		found, err := fspath.LookPath(word, strings.Join(dirs, string(filepath.ListSeparator)), a.Repo)
		return err == nil && fspath.Resolve(found) == v.Target
	}
	switch {
	case seen == guard.FixtureScript:
		return seen
	case calledAs != name && calledAs != filepath.Base(v.Target):
		// The program runs under another name, which a rule for one program does not permit.
	case leadsToTarget(name) && !strings.ContainsAny(name, `<\~`):
		return expand.Quote(name)
	case filepath.IsAbs(seen) && leadsToTarget(seen) && !fspath.WithinAny(seen, a.policy.Own):
		return a.Spell(seen)
	}
	return guard.AnyProgram
}
