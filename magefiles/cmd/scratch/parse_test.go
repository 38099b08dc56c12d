package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandLinesAreTakenApart(t *testing.T) {
	for line, want := range map[string]request{
		"run web -- -h -- x":                {verb: "run", name: "web", words: []string{"-h", "--", "x"}},
		"test -- ./...":                     {verb: "test", words: []string{"./..."}},
		"test py":                           {verb: "test", name: "py"},
		"up --json web -until-stdin-closes": {verb: "up", name: "web", flags: map[string]bool{"--json": true, "--until-stdin-closes": true}},
		"sweep --all":                       {verb: "sweep", flags: map[string]bool{"--all": true}},
		"--help":                            {verb: "help"},
		"run --help":                        {verb: "help", name: "run"},
		"--version":                         {verb: "version"},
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
		"run":         "needs the name of an app in scratch.yaml\nusage: scratch run APP [-- ARGS]",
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
		for _, flag := range v.flags {
			assert.Contains(t, help(v.name), "\n"+flag+" ")
		}
	}
}
