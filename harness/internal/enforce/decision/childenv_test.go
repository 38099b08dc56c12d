package decision_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// passing is a policy of one rule, with that rule's hardening in the fresh environment.
func passing(program string, pass ...string) *decision.Policy {
	r := rule("r", program, "<rest>")
	r.Pass = pass
	p := withRules(r)
	p.Env = append(p.Env, r.Hardening()...)
	return p
}

// setenv gives the environment of a test that has set these entries.
func setenv(env []string, entries ...string) []string {
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(slices.Clone(env),
			func(e string) bool { return strings.HasPrefix(e, name+"=") }), entry)
	}
	return env
}

func TestAVariableOfATestIsRemovedOnPathAndRefusedByPath(t *testing.T) {
	for _, c := range []struct {
		program, pass, entry string
		seen                 bool
	}{
		{"tool", "", "TOKEN=secret", false},
		{"tool", "", "TOKEN=", false},
		{"tool", "", "HOME=/secret", false},
		{"tool", "", "PATH=/secret", false},
		{"tool", "TOKEN", "TOKEN=secret", true},
		{"tool", "TOKEN", "TOKEN=", true},
		{"tool", "TOKEN", "TOKEN2=secret", false},
		{"tool", "HOME", "HOME=/secret", true},
		{"tool", "*", "TOKEN=secret", true},
		{"bash", "*", "BASH_ENV=/secret", false},
		{"bash", "BASH_ENV", "BASH_ENV=/secret", true},
		{"git", "*", "GIT_AUTHOR_NAME=secret", true},
		{"git", "*", "GIT_CONFIG_GLOBAL=/secret", false},
		{"git", "*", "GIT_CONFIG_COUNT=0", false},
		{"git", "*", "GIT_CONFIG_PARAMETERS='core.hooksPath=/secret'", false},
	} {
		t.Run(c.program+" "+c.pass+" "+c.entry, func(t *testing.T) {
			p := passing(c.program, strings.Fields(c.pass)...)
			a := start("/usr/bin/" + c.program)
			a.Env = setenv(p.Env, c.entry)
			_, _, env, _ := p.Launch(c.program, nil, a.Env, resolve)
			v := p.Exec(a)
			if c.seen {
				assert.ElementsMatch(t, a.Env, env)
				assert.Equal(t, allowed, outcome(v))
				return
			}
			assert.ElementsMatch(t, p.Env, env)
			name, _, _ := strings.Cut(c.entry, "=")
			assert.Regexp(t, name+`.* in pass`, v.Detail)
			assert.NotContains(t, v.Detail, "secret", "values are never shown")
		})
	}
}

func TestGitRunsOnlyWithItsHardening(t *testing.T) {
	p := passing("git")
	assert.Subset(t, p.Env, []string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_OPTIONAL_LOCKS=0",
		"GIT_CONFIG_KEY_0=core.hooksPath", "GIT_CONFIG_KEY_1=core.fsmonitor",
	})
	assert.NotZero(t, p.Exec(start("/usr/bin/git", "log")).Errno, "a test has dropped it")
	assert.Empty(t, rule("r", "gitk").Hardening())
}

func TestBashIsLaunchedWithoutItsStartupFilesOnce(t *testing.T) {
	p := withRules(rule("r", "bash", "-c", "true"))
	want := []string{"/usr/bin/bash", "--noprofile", "--norc", "-c", "true"}
	for _, args := range [][]string{want[3:], want[1:]} {
		_, argv, _, fits := p.Launch("bash", args, p.Env, resolve)
		assert.True(t, fits)
		assert.Equal(t, want, argv)
	}
	assert.Equal(t, allowed, outcome(p.Exec(start(want...))))
}

func TestABashRuleMaySpellTheHardeningItself(t *testing.T) {
	words := []string{"bash", "--noprofile", "--norc", "-c", "true"}
	assert.Equal(t, allowed, outcome(withRules(rule("r", words...)).Exec(start(words...))))
}

func TestLaunchPassesByTheRuleThatFits(t *testing.T) {
	status, commit := rule("status", "tool", "status"), rule("commit", "tool", "commit")
	commit.Pass = []string{"AUTHOR"}
	p := withRules(status, commit)
	for verb, want := range map[string][2]bool{"status": {true, false}, "commit": {true, true},
		"push": {false, false}} {
		path, _, env, fits := p.Launch("tool", []string{verb}, setenv(p.Env, "AUTHOR=a"), resolve)
		assert.Equal(t, "/usr/bin/tool", path)
		assert.Equal(t, want, [2]bool{fits, slices.Contains(env, "AUTHOR=a")}, verb)
	}
	path, _, _, _ := p.Launch("docker", nil, p.Env, resolve)
	assert.Empty(t, path)
}

func TestWhatLaunchPreparesIsAllowedAndHoldsOnlyPassedVariables(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"A", "AB", "HOME", "PATH", "BASH_ENV", "GIT_DIR", "GIT_CONFIG_COUNT", "PWD"})
		program, pass := rapid.SampledFrom([]string{"tool", "git", "bash"}).Draw(t, "program"),
			rapid.SliceOf(name).Draw(t, "pass")
		p := passing(program, pass...)
		env := p.Env[rapid.IntRange(0, len(p.Env)).Draw(t, "unset"):]
		set := rapid.SliceOf(name).Draw(t, "set")
		for _, name := range set {
			env = setenv(env, name+"=set")
		}
		_, argv, envv, _ := p.Launch(program, nil, env, resolve)
		for _, name := range set {
			require.Equal(t, slices.Contains(pass, name), slices.Contains(envv, name+"=set"), name)
		}
		a := start(argv...)
		a.Env = envv
		require.Equal(t, allowed, outcome(p.Exec(a)))
	})
}
