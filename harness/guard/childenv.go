package guard

import (
	"path/filepath"
	"slices"
	"strings"
)

// gitHardening turns off whatever would make a git query run or write something else.
var gitHardening = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0",
	"GIT_CONFIG_COUNT=3",
	"GIT_CONFIG_KEY_0=core.hooksPath", "GIT_CONFIG_VALUE_0=/dev/null",
	"GIT_CONFIG_KEY_1=core.fsmonitor", "GIT_CONFIG_VALUE_1=false",
	"GIT_CONFIG_KEY_2=maintenance.auto", "GIT_CONFIG_VALUE_2=false",
}

var bashHardening = []string{"--noprofile", "--norc"}

// runtimeVariables are set by shells and runners for their children, not by a test.
var runtimeVariables = []string{
	"PWD", "OLDPWD", "SHLVL", "_", "GOCOVERDIR", "PYTEST_CURRENT_TEST", "PYTEST_VERSION",
	"NODE_TEST_CONTEXT", "NODE_TEST_WORKER_ID",
}

func (r Rule) is(program string) bool {
	return strings.TrimSuffix(filepath.Base(r.Found), ".exe") == program || filepath.Base(r.Path) == program
}

// Hardening lists the variables that the rule's program must have.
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

// Passes reports whether the program may see the test's value of a variable.
// What undoes the hardening must be listed by its name.
func (r Rule) Passes(name string) bool {
	if slices.Contains(r.Pass, name) {
		return true
	}
	undoes := name == "BASH_ENV" || lookup(r.Hardening(), name) != "" ||
		r.is("git") && strings.HasPrefix(name, "GIT_CONFIG")
	return slices.Contains(r.Pass, "*") && !undoes
}

// strayVariables names what in env differs from the fresh environment and is not passed.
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

// Withheld names the variables that a test set in env, and that are not among those kept by [Policy.Launch].
func (p *Policy) Withheld(env, kept []string) []string {
	dropped := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return slices.Contains(kept, entry) })
	return p.strayVariables(Rule{}, dropped)
}

// lookup returns the whole entry of a variable, or "".
func lookup(env []string, name string) string {
	for _, entry := range env {
		if len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name) {
			return entry
		}
	}
	return ""
}
