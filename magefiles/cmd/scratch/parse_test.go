package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

func TestCommandLinesAreTakenApart(t *testing.T) {
	for line, want := range map[string]request{
		"run web -- -h -- x": {verb: "run", name: "web", words: []string{"-h", "--", "x"}},
		"test -- ./...":      {verb: "test", words: []string{"./..."}},
		"test py":            {verb: "test", name: "py"},
		"up --json web -until-stdin-closes": {
			verb: "up", name: "web", flags: map[string]string{"--json": "1", "--until-stdin-closes": "1"},
		},
		"sweep --all": {verb: "sweep", flags: map[string]string{"--all": "1"}},
		"--help":      {verb: "help"},
		"run --help":  {verb: "help", name: "run"},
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
	for _, v := range allVerbs() {
		assert.Contains(t, help(""), "\n  "+v.name+" ")
		assert.Contains(t, help(v.name), "usage: scratch "+v.name)
		assert.NotNil(t, v.run, v.name)
		for _, flag := range v.flags {
			assert.Contains(t, help(v.name), "\n"+flag.Name+" ")
		}
	}
}

func TestAFlagMayTakeAValue(t *testing.T) {
	mode := verbs.Flag{Name: "--mode", Value: "M", Variable: "MODE", Help: "the mode"}
	v := verb{name: "try", operand: "[NAME]", summary: "try it", flags: []verbs.Flag{mode, verbs.All}}
	for _, line := range []string{"--mode a=b web", "web --mode=a=b", "-mode x web -mode a=b"} {
		r, err := v.parse(strings.Fields(line))
		require.NoError(t, err, line)
		assert.Equal(t, request{verb: "try", name: "web", flags: map[string]string{"--mode": "a=b"}}, r, line)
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
