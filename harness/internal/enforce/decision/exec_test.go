package decision_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

const (
	unlisted  = "program that no rule allows"
	wrongArgs = "arguments that no rule allows"
	wrongFrom = "not allowed from here"
	wrongPin  = "pinned file changed"
)

func from(rule string, a decision.ExecAccess) decision.ExecAccess { a.From = rule; return a }

func changed(a decision.ExecAccess, change func(*decision.ExecAccess)) decision.ExecAccess {
	change(&a)
	return a
}

func TestOnlyListedProgramsStart(t *testing.T) {
	history, build, double := rule("history", "git", "log"), rule("build", "make"),
		rule("double", "<fixture>", "--dry-run")
	history.From, build.AnyChildren, double.SHA256 = []string{"checker"}, true, digest("double.sh")
	p := withRules(rule("checker", "check"), history, build, double)
	absent := func(a *decision.ExecAccess) { a.Fails = syscall.ENOENT }
	for name, c := range map[string]struct {
		call decision.ExecAccess
		want string
	}{
		"a listed program":          {start("check"), allowed},
		"the same by its path":      {start("/usr/bin/check"), allowed},
		"an unlisted one":           {start("docker", "ps"), unlisted},
		"a shell around it":         {start("sh", "-c", "check"), unlisted},
		"another file of its name":  {start(root + "/check"), wrongArgs},
		"the same outside the root": {start("/opt/check"), "another executable under an allowed name"},
		"its file by another name": {changed(start("rm"), func(a *decision.ExecAccess) { a.Path = "/usr/bin/check" }),
			wrongArgs},
		"no arguments at all": {changed(start("docker"), func(a *decision.ExecAccess) { a.Args = nil }), unlisted},
		"an extra descriptor": {changed(start("check"), func(a *decision.ExecAccess) { a.Descriptors = []int{3} }),
			"extra inherited descriptors"},
		"git from the checker":       {from("checker", start("git", "log")), allowed},
		"git from a test":            {start("git", "log"), wrongFrom},
		"git push from the checker":  {from("checker", start("git", "push")), wrongArgs},
		"the checker from git":       {from("history", start("check")), wrongFrom},
		"the checker from itself":    {from("checker", start("check")), wrongFrom},
		"the test binary from it":    {from("checker", start(self)), unlisted},
		"anything from make":         {from("build", start("cc", "a.c")), allowed},
		"the home's from make":       {from("build", start(home+"/tools/cc")), decision.ReasonHome},
		"one along PATH from make":   {from("build", start(home+"/bin/cc")), allowed},
		"a pinned double":            {start(root+"/double.sh", "--dry-run"), allowed},
		"a double with other bytes":  {start(root+"/other.sh", "--dry-run"), wrongPin},
		"a double outside the root":  {start("/tmp/double.sh", "--dry-run"), unlisted},
		"a double's other arguments": {start(root+"/double.sh", "--force"), wrongArgs},
		"a missing program":          {changed(start("/nonexistent"), absent), quiet},
		"one missing along PATH":     {changed(start(home+"/bin/docker"), absent), quiet},
		"one missing in the home":    {changed(start(home+"/.app/helper"), absent), decision.ReasonHome},
		"one missing in the sources": {changed(start(checkout+"/missing"), absent), quiet},
		"the test binary, with anything": {changed(start(self, "-test.run=X"), func(a *decision.ExecAccess) {
			a.Env, a.Descriptors = []string{"HELPER=1"}, []int{3}
		}), allowed},
	} {
		assert.Equal(t, c.want, outcome(p.Exec(c.call)), name)
	}
	assert.Equal(t, allowed, outcome(appPolicy().Exec(start("docker", "ps"))), "an app may start any program")
}

func TestAListedProgramTurnsTheCacheOffAndTheTestBinaryDoesNot(t *testing.T) {
	p := withRules(rule("checker", "check"))
	assert.Equal(t, decision.Verdict{Rule: "checker", External: true}, p.Exec(start("check")))
	assert.Equal(t, decision.Verdict{}, p.Exec(start(self)))
}

func TestARefusalShowsTheNearestRuleInAnyOrder(t *testing.T) {
	rules := []decision.Rule{rule("state", "git", "status"), rule("history", "git", "log", "-1", "<source>"),
		rule("list", "ls", "log", "-1", "/etc")}
	for range rules {
		rules = append(rules[1:], rules[0])
		v := withRules(rules...).Exec(start("git", "log", "-1", "/etc"))
		assert.Equal(t, `Nearest rule "history": word 4 is /etc where the rule has <source>.`, v.Detail)
		assert.Equal(t, &decision.Program{Name: "git", Run: []string{"git", "log", "-1", "/etc"}}, v.Wanted)
	}
}

func TestALaterRuleMayAllowWhatAnEarlierOneRefuses(t *testing.T) {
	first := rule("first", "git", "log")
	first.From = []string{"checker"}
	v := withRules(first, rule("second", "git", "log")).Exec(start("git", "log"))
	assert.Equal(t, decision.Verdict{Rule: "second", External: true}, v)
}

func TestEveryPinIsCheckedAtEveryStart(t *testing.T) {
	const module, script = checkout + "/rules.py", root + "/a.py"
	r := rule("validator", "python3", "<fixture>")
	r.SHA256 = "DIGEST OF PYTHON3" // hex digits may be upper case
	r.Pins = map[string]string{module: digest(module), "<fixture>": digest(script)}
	p := withRules(r)
	for _, file := range []string{"/usr/bin/python3", module, script} {
		for _, now := range []string{"another digest", ""} {
			a := start("python3", script)
			require.Equal(t, allowed, outcome(p.Exec(a)))
			a.Digest = func(name string) string {
				if name == file {
					return now
				}
				return digest(name)
			}
			v := p.Exec(a)
			assert.Equal(t, wrongPin, outcome(v), file)
			assert.Contains(t, v.Detail, file)
		}
	}
}

func TestARefusalAsksForAllThatTheRuleLacks(t *testing.T) {
	r := rule("checker", "check")
	r.SHA256, r.Pins = "old", map[string]string{checkout + "/a": "old", checkout + "/b": digest("b")}
	a := from("build", start("check"))
	a.Env, a.Descriptors = append(a.Env, "MODE=1"), []int{4}
	assert.Equal(t, &decision.Program{
		Name: "checker", SHA256: digest("check"), Pins: map[string]string{checkout + "/a": digest("a")},
		From: []string{"build"}, Pass: []string{"MODE"}, AnyDescriptors: true,
	}, withRules(r).Exec(a).Wanted)
}

func TestTheRuleSuggestedForAScriptOfATestIsPinned(t *testing.T) {
	assert.Equal(t,
		&decision.Program{Name: "double.sh", Run: []string{"<fixture>", "--out=<fixture>"},
			SHA256: digest("double.sh")},
		testPolicy().Exec(start(root+"/double.sh", "--out="+root+"/a")).Wanted)
}
