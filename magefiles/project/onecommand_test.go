//go:build unix

package project

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
)

func suiteOf(t *testing.T, value string) ([]string, error) {
	dir := folderWith(t, "apps:\n  other: {run: x}\n  web:\n    run: web\n    suite: "+value+"\n")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "check"), nil, 0o700))
	p, err := Load(dir)
	require.NoError(t, err, value)
	_, err = p.App("other")
	require.NoError(t, err, value)
	spec, err := p.App("web")
	return spec.Suite, err
}

func TestWhatYAMLWouldDropOrJoinIsRefused(t *testing.T) {
	for value, want := range map[string]string{
		"! grep -q ERROR log":                          "leading ! for a tag",
		"&a ! grep -q ERROR log":                       "leading ! for a tag",
		"!grep -q ERROR log":                           "leading !grep for a tag",
		"! [grep, x]":                                  "leading ! for a tag",
		"[é, ! -f, x]":                                 "leading ! for a tag",
		"x\n    env: {A: !secret b}":                   "leading !secret for a tag",
		"x\n    init: [! grep x]":                      "leading ! for a tag",
		`"! grep x"`:                                   "needs a shell",
		">\n      echo a\n      false":                 `"false" looks like a second command`,
		">- # why\n      echo a\n      -n\n      cd x": `"cd" looks like a second command`,
		"echo a\n      ./check b":                      `"./check" looks like a second command`,
		"\n      absent a\n      absent b":             `"absent" looks like a second command`,
		"'echo a\n      $SCRATCH_BUILD/b'":             "looks like a second command",
		">\n      echo a \\\n      b":                  "backslash",
		"[echo a, echo b]":                             `"echo a" is not a program`,
		"[./check a/b, ./check c]":                     "is not a program",
	} {
		_, err := suiteOf(t, value)
		assert.ErrorContains(t, err, want, value)
		assert.ErrorContains(t, err, "scratch.yaml:", value)
		assert.Equal(t, 2, harness.ExitCode(err), value)
	}
}

func TestASecondCommandIsKnownHoweverItsProgramIsWritten(t *testing.T) {
	t.Setenv("TOOL", "/bin/sh")
	t.Setenv("CI", "true")
	for _, line := range []string{
		"CI=1 false", `A="b c" B=1 ./check`, "$SHELL -c false", "${TOOL} x", `"./check"`, ". ./check.sh",
		". .venv/bin/activate", "./node_modules/.bin/missing test", ".venv/bin/pytest", "A=1 $SCRATCH_BUILD/b",
	} {
		_, err := suiteOf(t, "echo start\n      "+line)
		assert.ErrorContains(t, err, "looks like a second command", line)
	}
	for _, lines := range [][2]string{
		{"go test", "./..."}, {"go test", ". ./e2e"}, {"go test -run", `"test"`}, {"curl", "$SCRATCH_URL $CI"},
		{"make", "V=1 install"}, {"npx cross-env", "CI=1 sh x"}, {"docker run -e", "A=1 sh"}, {"./configure", "CC=cc"},
		{"tool --shell", "$SHELL"}, {"go build -o", "./bin/app ./cmd/app"}, {"node", "./bin/www"},
		{"echo", `"true story"`}, {"node", "node_modules/.bin/jest"}, {"sh -e", "./check"},
		{"createdb", `"test"`}, {"psql -v", "STOP=1 test"}, {"timeout 60", "node_modules/.bin/jest"}, {"nice", "sh x"},
	} {
		_, err := suiteOf(t, lines[0]+"\n      "+lines[1])
		assert.NoError(t, err, lines)
	}
}

func TestOneCommandMaySpanLines(t *testing.T) {
	for value, want := range map[string][]string{
		">\n      go test\n      ./e2e\n      -run\n      Login": {"go", "test", "./e2e", "-run", "Login"},
		">\n      env A=1\n      sh x":                           {"env", "A=1", "sh", "x"},
		">\n      xargs\n        echo":                           {"xargs", "echo"},
		">\n      sh -c 'true &&\n      false'":                  {"sh", "-c", "true && false"},
		"go build -o\n      $SCRATCH_BUILD/":                     {"go", "build", "-o", "$SCRATCH_BUILD/"},
		"test ! -f x\n    dir: sh":                               {"test", "!", "-f", "x"},
		"!!str echo a":                                           {"echo", "a"},
		"[my tools/check, a b]":                                  {"my tools/check", "a b"},
	} {
		got, err := suiteOf(t, value)
		assert.NoError(t, err, value)
		assert.Equal(t, want, got, value)
	}
}

func TestAListOfScriptsIsRefusedOnlyAsASuiteWhoseFirstCannotUseArguments(t *testing.T) {
	const list = "[./a.sh, ./b.sh]"
	for _, c := range []struct {
		keys, script string
		refused      bool
	}{
		{"run: x, suite: " + list, "true", true},
		{"run: x, suite: {run: " + list + "}", "true", true},
		{"run: x, suites: {api: " + list + "}", "true", true},
		{"run: x, suite: " + list, ". ./library", false},
		{"run: x, suite: " + list, "trap 'source library' EXIT", false},
		{"run: " + list, "true", false},
		{"run: x, build: " + list, "true", false},
		{"run: x, init: [" + list + "]", "true", false},
	} {
		dir := folderWith(t, "apps: {web: {"+c.keys+"}}\n")
		for _, name := range []string{"a.sh", "b.sh"} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/bash\n"+c.script), 0o700))
		}
		p, err := Load(dir)
		require.NoError(t, err, c)
		if _, err = p.App("web"); c.refused {
			assert.ErrorContains(t, err, "./b.sh would never run", c)
		} else {
			assert.NoError(t, err, c)
			assert.Len(t, p.Notices(), 1, c)
		}
	}
}
