package verbs

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandLinesAreTakenApart(t *testing.T) {
	for line, want := range map[string]request{
		"run web -- -h -- x": {verb: "run", operand: "web", words: []string{"-h", "--", "x"}},
		"test -- ./...":      {verb: "test", words: []string{"./..."}},
		"test py":            {verb: "test", operand: "py"},
		"up --json web -until-stdin-closes": {
			verb: "up", operand: "web", flags: map[string]string{"--json": "1", "--until-stdin-closes": "1"},
		},
		"sweep --all": {verb: "sweep", flags: map[string]string{"--all": "1"}},
		"--help":      {verb: "help"},
		"run --help":  {verb: "help", operand: "run"},
		"--version":   {verb: "version"},
	} {
		got, err := parse(strings.Fields(line))
		require.NoError(t, err, line)
		if len(got.flags) == 0 {
			got.flags = nil
		}
		assert.Equal(t, want, got, line)
	}
}

func TestBadUsageSaysWhatWouldBeRight(t *testing.T) {
	for line, want := range map[string]string{
		"":            "needs a verb",
		"swep":        `did you mean "sweep"?`,
		"help rnu":    `did you mean "run"?`,
		"run":         "needs the name of an app in scratch.yaml\nusage: scratch run APP [--learn]",
		"run a b":     "come after --",
		"test -run X": "come after --",
		"test ./...":  "come after --",
		"sweep --al":  "has no flag --al\nusage: scratch sweep [--all]",
		"list web":    `unexpected "web"`,
		"up web -- x": "takes no words after --",
	} {
		_, err := parse(strings.Fields(line))
		assert.ErrorContains(t, err, want, line)
	}
	_, err := parse([]string{"test", ""})
	assert.ErrorContains(t, err, "empty", "an unset variable must not select the Go tests")
}

func TestHelpCoversEveryVerbAndFlag(t *testing.T) {
	for _, v := range table() {
		assert.Contains(t, help(""), "\n  "+v.Name+" ")
		assert.Contains(t, help(v.Name), "usage: scratch "+v.Name)
		assert.NotNil(t, v.run, v.Name)
		for _, flag := range v.Flags {
			assert.Contains(t, help(v.Name), "\n"+flag.Name+" ")
			assert.Contains(t, help(""), flag.Variable)
		}
	}
}

func TestAFlagMayTakeAValue(t *testing.T) {
	mode := Flag{Name: "--mode", Value: "M", Variable: "MODE", Help: "the mode"}
	v := Verb{Name: "try", Operand: "[NAME]", Summary: "tries it", Flags: []Flag{mode, allFlag}}
	for _, line := range []string{"--mode a=b web", "web --mode=a=b", "-mode x web -mode a=b"} {
		r, err := v.parse(strings.Fields(line))
		require.NoError(t, err, line)
		assert.Equal(t, request{verb: "try", operand: "web", flags: map[string]string{"--mode": "a=b"}}, r, line)
	}
	for line, want := range map[string]string{
		"--mode":       "--mode needs a value",
		"--mode= web":  "--mode needs a value",
		"--mode --all": "--mode needs a value",
		"--all=false":  "--all takes no value",
	} {
		_, err := v.parse(strings.Fields(line))
		assert.EqualError(t, err, want, line)
	}
	assert.Contains(t, v.help(), "[--mode M] [--all]")
	assert.Contains(t, v.help(), "\n--mode M  the mode (or set MODE)\n")
}

func TestEveryFlagWorksThroughEveryTargetOfItsVerb(t *testing.T) {
	for _, target := range Targets() {
		for _, flag := range target.Verb.Flags {
			args := strings.Fields(flag.usage())
			lines := [][]string{args}
			if target.Verb.Words == "" {
				lines = append(lines, append([]string{"--"}, args...))
			}
			for _, line := range lines {
				r, err := target.parse("web", line)
				require.NoError(t, err, "%s %s", target.Name, line)
				assert.Equal(t, map[string]string{flag.Name: cmp.Or(flag.Value, "1")}, r.flags)
				assert.Equal(t, "web", r.operand)
			}
		}
	}
}

func TestATargetKeepsFlagsAndWordsApart(t *testing.T) {
	targets := map[string]Target{}
	for _, target := range Targets() {
		targets[target.Name] = target
	}
	r, err := targets["backup"].parse("", []string{"--learn", "--", "--quiet"})
	require.NoError(t, err)
	assert.Equal(t, request{"run", "backup", map[string]string{"--learn": "1"}, []string{"--quiet"}}, r)
	for line, want := range map[string]string{
		"list -- x":         "takes no words after --",
		"restart -- --bild": "has no flag --bild",
		"safe --learn lint": `unexpected "lint"`,
		"suite":             "the name of the suite is empty",
		"up":                "the name of the app is empty",
	} {
		fields := strings.Fields(line)
		_, err := targets[fields[0]].parse("", fields[1:])
		assert.ErrorContains(t, err, want, line)
	}
}
