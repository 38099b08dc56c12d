package decision

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// FromTests is the name of the tests in [Program.From].
const FromTests = "tests"

// learnedRule is the rule of a program that a learning run has noted. Advice lets such a program start any other.
const learnedRule = "<learned>"

// Rule is a Program with its variables expanded and its files found.
type Rule struct {
	Program
	// Path is the executable with symlinks resolved, and Found is the path at which it was found. Both are empty for a
	// script in the fixture root, and for AnyProgram.
	Path, Found string
}

// ExecAccess holds the facts of a test's tree starting a program.
type ExecAccess struct {
	// Path is the executable, with symlinks resolved.
	Path      string
	Args, Env []string
	// Via lists the symlinks that lead to Path.
	Via []string
	// Created is set if this run has created the executable in the checkout.
	Created bool
	// From is FromTests, or the rule whose program is the caller.
	From string
	// OnPath is set when the first word leads to Path along the policy's PATH.
	OnPath bool
	// Descriptors are the file descriptors above 2 that the program would inherit.
	Descriptors []int
	// Fails is the error that the call would give without the guard.
	Fails syscall.Errno
	// Resolve resolves an argument as a path. Digest gives a file's SHA-256 in hex, or "" if it cannot be read.
	Resolve, Digest func(string) string
}

// Exec judges the start of a program.
func (p *Policy) Exec(a ExecAccess) Verdict {
	v := p.decide(func(standard bool) Verdict {
		if standard && p.Test {
			return p.standardExec(a)
		}
		return p.strictExec(a)
	})
	if v.Noted {
		v.Rule = learnedRule
	}
	return v
}

// Interpreter judges the program that runs a script. The script's rule covers it, so only harm is refused.
func (p *Policy) Interpreter(a ExecAccess) Verdict {
	if !p.Test {
		return Verdict{}
	}
	return p.decide(func(bool) Verdict { return p.standardExec(a) })
}

// standardExec permits any program that the tests may read.
func (p *Policy) standardExec(a ExecAccess) Verdict {
	access := FileAccess{Op: Read, Path: a.Path, Via: a.Via, Executable: true, Fails: a.Fails}
	if a.Fails != 0 {
		access.Op = Stat
	}
	v := p.file(access, true)
	if v.Looked != "" { // it would be started on a machine that has it
		access.Op = Read
		v = p.file(access, true)
	}
	v.External = v.Errno == 0 && a.Fails == 0 && a.Path != p.Self
	return v
}

func (p *Policy) strictExec(a ExecAccess) Verdict {
	if !p.Test || a.Path == p.Self && a.From == FromTests || p.Shims != "" && filepath.Dir(a.Path) == p.Shims {
		return Verdict{}
	}
	startsAny := func(r Rule) bool { return r.Name == a.From && r.AnyChildren }
	if a.From == learnedRule || slices.ContainsFunc(p.Programs, startsAny) {
		if v := p.standardExec(a); v.Errno != 0 {
			return v
		}
		return Verdict{Rule: a.From, External: true}
	}
	if a.Fails != 0 {
		// Nothing can start, and no rule can name a missing program, so the call counts as a stat.
		if p.file(FileAccess{Op: Stat, Path: a.Path}, false).Reason == "" {
			return quiet(a.Fails)
		}
		return violation(ReasonHome)
	}
	if len(a.Args) == 0 {
		a.Args = []string{a.Path}
	}
	refusal, nearest := p.unlisted(a), -1
	for _, rule := range p.Programs {
		v, nearness := p.try(rule, a)
		if v.Errno == 0 {
			return v
		}
		if nearness > nearest {
			if v.Wanted == nil {
				v.Wanted = p.unlisted(a).Wanted
			}
			refusal, nearest = v, nearness
		}
	}
	if p.ignoredFile(FileAccess{Op: Read, Path: a.Path}) {
		return p.refuseIgnored(FileAccess{Op: Read, Path: a.Path})
	}
	return refusal
}

// builtByTests reports whether an executable is one that the tests can have written.
func (p *Policy) builtByTests(a ExecAccess) bool {
	return p.covers(p.Own, a.Path) || p.covers(p.Grant.Write, a.Path) || a.Created
}

// try judges a call by one rule. Nearness says how close the rule came to allowing it, so that a report can show
// the nearest one. It is -1 for another program's rule.
func (p *Policy) try(rule Rule, a ExecAccess) (v Verdict, nearness int) {
	name := filepath.Base(a.Args[0])
	named := name == filepath.Base(rule.Found) || name == filepath.Base(rule.Path)
	refuse := func(reason, format string, args ...any) Verdict {
		v := violation(reason)
		v.Detail = fmt.Sprintf("Nearest rule %q: ", rule.Name) + fmt.Sprintf(format, args...) + "."
		return v
	}
	matchesUnnamed := p.covers(p.Own, a.Path) || rule.SHA256 == AnyDigest && p.builtByTests(a)
	if rule.Run[0] == AnyProgram {
		matchesUnnamed = p.standardExec(a).Errno == 0
	}
	switch {
	case rule.Path == "" && !matchesUnnamed, rule.Path != "" && rule.Path != a.Path && !named:
		return violation(""), -1
	case rule.Path != "" && rule.Path != a.Path:
		return refuse("another executable under an allowed name",
			"it allows %s, not %s", QuoteWord(rule.Path), QuoteWord(a.Path)), 0
	case rule.Path != "" && !named:
		// One executable can be many programs, told apart by this word.
		return refuse("arguments that no rule allows",
			"word 1 is %s, not %s", QuoteWord(name), QuoteWord(filepath.Base(rule.Found))), 0
	}
	shape, args := rule.withoutHardening(rule.Run[1:]), rule.withoutHardening(a.Args[1:])
	at, fixtures := p.fit(shape, args, a.Resolve)
	if at >= 0 {
		return refuse("arguments that no rule allows",
			"word %d is %s where the rule has %s", at+2, wordAt(args, at), wordAt(shape, at)), 1 + at
	}

	// The shape fits, so this rule is the one to change.
	const fits = 1 << 30
	want := &Program{Name: rule.Name}
	var faults []Verdict
	if !rule.startedBy(a.From) {
		want.From = []string{a.From}
		faults = append(faults, refuse("not allowed from here",
			"it may be started by %s, not by %s", rule.starters(), a.From))
	}
	if changed := rule.changedPins(a, fixtures, want); len(changed) > 0 {
		faults = append(faults, refuse("pinned file changed",
			"the sha256 of %s differs from its pin", strings.Join(changed, ", ")))
	}
	if want.Pass = p.strayVariables(rule, a.Env); len(want.Pass) > 0 {
		faults = append(faults, refuse("variables that the rule does not pass",
			"it would see %s; start it by its name on PATH, or list them in pass", strings.Join(want.Pass, ", ")))
	}
	want.AnyDescriptors = len(a.Descriptors) > 0 && !rule.AnyDescriptors
	if want.AnyDescriptors {
		faults = append(faults, refuse("extra inherited descriptors", "it would inherit %v", a.Descriptors))
	}
	if len(faults) == 0 {
		return Verdict{Rule: rule.Name, External: true}, fits
	}
	v = faults[0]
	v.Rule, v.Wanted = rule.Name, want
	if _, other := want.Pins[fixtureWord]; other || rule.Path == "" && want.SHA256 != "" {
		// Another test may still write the pinned script, so this one needs a rule beside it.
		v.Wanted = p.unlisted(a).Wanted
		if other && rule.Path != "" {
			v.Wanted.Pins = map[string]string{fixtureWord: want.Pins[fixtureWord]}
		}
		v.Wanted.Pass = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rule.Pass, v.Wanted.Pass))))
		v.Wanted.AnyChildren = rule.AnyChildren
	}
	return v, fits - len(faults)
}

// unlisted refuses a call, with the rule that would permit exactly it.
func (p *Policy) unlisted(a ExecAccess) Verdict {
	rule := Rule{Path: a.Path, Found: a.Args[0]}
	rule.Name = filepath.Base(a.Args[0])
	rule.AnyDescriptors = len(a.Descriptors) > 0
	first := a.Path
	listed := slices.IndexFunc(p.Programs, func(r Rule) bool { return r.Path == a.Path && r.Found == a.Args[0] })
	switch {
	case listed >= 0:
		first = p.Programs[listed].Run[0] // a shim has put the whole path there
	case p.covers(p.Own, a.Path):
		first, rule.SHA256 = fixtureWord, AnyDigest
		if !p.Learn { // a learning run sees many scripts, and its advice pins none
			rule.SHA256 = a.Digest(a.Path)
		}
	case p.builtByTests(a):
		first, rule.SHA256 = fixtureWord, AnyDigest
	case a.OnPath:
		first = a.Args[0]
	case a.Resolve(a.Args[0]) == a.Path && filepath.IsAbs(a.Args[0]):
		first = a.Args[0]
	}
	if !a.OnPath || p.Learn {
		rule.Pass = p.strayVariables(rule, a.Env)
	}
	if a.From != FromTests {
		rule.From = []string{a.From}
	}
	rule.Run = append([]string{first}, p.shapeOf(rule.withoutHardening(a.Args[1:]), a.Resolve)...)
	v := violation("program that no rule allows")
	v.Wanted = &rule.Program
	return v
}

func (r Rule) startedBy(from string) bool {
	return slices.Contains(r.From, from) || len(r.From) == 0 && from == FromTests
}

func (r Rule) starters() string {
	if len(r.From) == 0 {
		return FromTests
	}
	return strings.Join(r.From, ", ")
}

// changedPins lists the pinned files that differ, and notes their digests in want.
func (r Rule) changedPins(a ExecAccess, fixtures []string, want *Program) (changed []string) {
	if r.SHA256 != "" && r.SHA256 != AnyDigest {
		if digest := a.Digest(a.Path); !strings.EqualFold(digest, r.SHA256) {
			changed, want.SHA256 = append(changed, QuoteWord(a.Path)), digest
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Pins)) {
		files := []string{key}
		if key == fixtureWord {
			files = fixtures
			if r.Path == "" {
				files = []string{a.Path}
			}
		}
		for _, file := range files {
			if r.Pins[key] == AnyDigest {
				break
			}
			if digest := a.Digest(file); !strings.EqualFold(digest, r.Pins[key]) {
				if want.Pins == nil {
					want.Pins = map[string]string{}
				}
				changed, want.Pins[key] = append(changed, QuoteWord(file)), digest
			}
		}
	}
	return changed
}

func wordAt(words []string, i int) string {
	if i >= len(words) {
		return "nothing"
	}
	return QuoteWord(words[i])
}

// ExecFromMemory judges the start of a program that has no file, and so fits no rule. call names that in a violation.
func (p *Policy) ExecFromMemory(call string) Verdict {
	return p.decide(func(standard bool) Verdict {
		if standard {
			return Verdict{}
		}
		return p.Unjudged(call)
	})
}

// gitHardening turns off whatever would make a git query run or write something else.
var gitHardening = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0",
	"GIT_CONFIG_COUNT=3",
	"GIT_CONFIG_KEY_0=core.hooksPath", "GIT_CONFIG_VALUE_0=/dev/null",
	"GIT_CONFIG_KEY_1=core.fsmonitor", "GIT_CONFIG_VALUE_1=false",
	"GIT_CONFIG_KEY_2=maintenance.auto", "GIT_CONFIG_VALUE_2=false",
}

var bashHardening = []string{"--noprofile", "--norc"}

// runtimeVariables are the environment variables that are set by shells and runners for their children, not by a test.
var runtimeVariables = []string{
	"PWD", "OLDPWD", "SHLVL", "_", "GOCOVERDIR", "PYTEST_CURRENT_TEST", "PYTEST_VERSION",
	"PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_XDIST_TESTRUNUID",
	"NODE_TEST_CONTEXT", "NODE_TEST_WORKER_ID",
}

func (r Rule) is(program string) bool {
	return strings.TrimSuffix(filepath.Base(r.Found), ".exe") == program || filepath.Base(r.Path) == program
}

// Hardening lists the environment variables that the rule's program must have.
func (r Rule) Hardening() []string {
	if r.is("git") {
		return slices.Clone(gitHardening)
	}
	return nil
}

func (r Rule) withoutHardening(args []string) []string {
	if n := len(bashHardening); r.is("bash") && len(args) >= n && slices.Equal(args[:n], bashHardening) {
		return args[n:]
	}
	return args
}

// Passes reports whether the program may see the test's value of an environment variable. A variable that would undo
// the hardening must be listed by its name, because "*" does not cover it.
func (r Rule) Passes(name string) bool {
	if slices.Contains(r.Pass, name) {
		return true
	}
	undoes := name == "BASH_ENV" || lookup(r.Hardening(), name) != "" ||
		r.is("git") && strings.HasPrefix(name, "GIT_CONFIG")
	return slices.Contains(r.Pass, "*") && !undoes
}

// strayVariables names the environment variables in env that differ from the fresh environment, and that the rule does
// not pass.
func (p *Policy) strayVariables(r Rule, env []string) []string {
	var stray []string
	note := func(entry string) {
		name, _, _ := strings.Cut(entry, "=")
		if !r.Passes(name) && !slices.Contains(runtimeVariables, name) {
			stray = append(stray, name)
		}
	}
	for _, entry := range env {
		if !slices.Contains(p.Env, entry) {
			note(entry)
		}
	}
	for _, entry := range r.Hardening() {
		// A learning run lacks one of the variables that the strict run will have.
		if (p.Learn || slices.Contains(p.Env, entry)) && !slices.Contains(env, entry) {
			note(entry)
		}
	}
	slices.Sort(stray)
	return slices.Compact(stray)
}

// Launch says how a program that a test found on PATH is really started: its
// executable, its hardened arguments and its fresh environment. Fits is false
// if no rule of that name has this shape; the call is then prepared as for the
// first such rule, for the guard to refuse. Path is empty if there is none.
func (p *Policy) Launch(
	name string, args, env []string, resolve func(string) string,
) (path string, argv, envv []string, fits bool) {
	var rule Rule
	for _, r := range p.Programs {
		if r.Path == "" || filepath.Base(r.Found) != name {
			continue
		}
		if at, _ := p.fit(r.withoutHardening(r.Run[1:]), r.withoutHardening(args), resolve); at < 0 {
			rule, fits = r, true
			break
		}
		if rule.Path == "" {
			rule = r
		}
	}
	argv = append([]string{rule.Found}, args...)
	if rule.is("bash") {
		argv = slices.Concat(argv[:1], bashHardening, rule.withoutHardening(args))
	}
	passed := func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return rule.Passes(name) && lookup(env, name) != ""
	}
	envv = slices.DeleteFunc(slices.Clone(p.Env), passed)
	for _, entry := range env {
		if passed(entry) {
			envv = append(envv, entry)
		}
	}
	return rule.Found, argv, envv, fits
}

// Withheld names the environment variables that a test set in env, and that were dropped by [Policy.Launch].
func (p *Policy) Withheld(env, kept []string) []string {
	dropped := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return slices.Contains(kept, entry) })
	return p.strayVariables(Rule{}, dropped)
}

// lookup returns the NAME=VALUE entry of an environment variable, or "".
func lookup(env []string, name string) string {
	for _, entry := range env {
		if len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name) {
			return entry
		}
	}
	return ""
}
