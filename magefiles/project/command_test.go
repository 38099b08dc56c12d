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
	t.Setenv("PATH", "") // what is valid does not depend on the programs of the machine
	p := load(t, "apps:\n  other: {run: x}\n  web:\n    run: web\n    suite: "+value+"\n")
	_, err := p.App("other")
	require.NoError(t, err, value)
	spec, err := p.App("web")
	return spec.Suite, err
}

func TestSeveralCommandsThatLookLikeOneAreRefused(t *testing.T) {
	for value, want := range map[string]string{
		"! grep -q ERROR log":                          "leading ! for a tag",
		"&a ! grep -q ERROR log":                       "leading ! for a tag",
		"!grep -q ERROR log":                           "leading !grep for a tag",
		"! [grep, x]":                                  "leading ! for a tag",
		"[é, ! -f, x]":                                 "leading ! for a tag",
		"x\n    env: {A: !secret b}":                   "leading !secret for a tag",
		"x\n    init: [! grep x]":                      "leading ! for a tag",
		">\n      echo a\n      false":                 `joins the line that starts with "false"`,
		">- # why\n      echo a\n      -n\n      cd x": `starts with "cd"`,
		"echo a\n      ./check b":                      `starts with "./check"`,
		"a && b\n      CI=1 c":                         `starts with "CI=1"`,
		"'echo a\n      $SCRATCH_BUILD/b'":             "start the value with |",
		">\n      a # why\n      -x":                   `starts with "-x"`,
		">\n      sh -ec 'a\n      b'":                 `starts with "b'"`,
		"[sh, -c, a\n      b]":                         `starts with "b"`,
		">\n      echo a \\\n      b":                  "backslash",
		">\n      server\n        --port 1":            "indent all its lines alike",
		"[echo a, echo b]":                             `write the string "echo a && echo b"`,
		"[go test ./..., lint]":                        "is not a program",
		"[./check a/b, ./check c]":                     "is not a program",
		"[./a.sh, ./b.sh]":                             `write the string "./a.sh && ./b.sh"`,
		"[./a.sh, test/b.py --all]":                    "may never run",
		"[bin/lint, bin/test]":                         `write the string "bin/lint bin/test"`,
		"x\n    build: [./a.sh, ./b]":                  "may never run",
	} {
		_, err := suiteOf(t, value)
		assert.ErrorContains(t, err, want, value)
		assert.ErrorContains(t, err, "scratch.yaml:", value)
		assert.Equal(t, 2, harness.ExitCode(err), value)
	}
}

func TestWhatCanMeanOnlyOneThingIsAccepted(t *testing.T) {
	for value, want := range map[string][]string{
		">\n      go test\n      -run X\n      './e2e'": {"go", "test", "-run", "X", "./e2e"},
		"|\n      go test \\\n        ./e2e":            {"go", "test", "./e2e"},
		"|\n      a\n      b":                           {"sh", "-euc", "a\nb\n"},
		"a &&\n      b\n      | c":                      {"sh", "-euc", "a && b | c"},
		`"! grep x"`:                                    {"sh", "-euc", "! grep x"},
		">\n      sh -c 'true &&\n      false'":         {"sh", "-c", "true && false"},
		">\n      psql -c 'select\n      x'":            {"psql", "-c", "select x"},
		"test ! -f x\n    dir: sh":                      {"test", "!", "-f", "x"},
		"!!str echo a":                                  {"echo", "a"},
		"[./my tools/check, a]":                         {"./my tools/check", "a"},
		"[node_modules/.bin/jest, a.test.js]":           {"node_modules/.bin/jest", "a.test.js"},
		"[./server, ./config.yaml]":                     {"./server", "./config.yaml"},
		"[sh, ./a.sh]":                                  {"sh", "./a.sh"},
	} {
		got, err := suiteOf(t, value)
		assert.NoError(t, err, value)
		assert.Equal(t, want, got, value)
	}
}

func TestTheSearchForTheFileStopsAtTheTopOfTheCheckout(t *testing.T) {
	top := folderWith(t, "apps: {web: {run: web}}\n")
	for _, dir := range []string{"pkg/deep", "worktree/pkg", "clone/.git"} {
		require.NoError(t, os.MkdirAll(filepath.Join(top, dir), 0o700))
	}
	require.NoError(t, os.WriteFile(filepath.Join(top, "worktree", ".git"), nil, 0o600))
	for range 2 { // in no checkout, and then in one
		for dir, apps := range map[string]int{".": 1, "pkg/deep": 1, "worktree": 0, "worktree/pkg": 0, "clone": 0} {
			p, err := Load(filepath.Join(top, dir))
			require.NoError(t, err)
			assert.Len(t, p.Apps(), apps, dir)
		}
		require.NoError(t, os.MkdirAll(filepath.Join(top, ".git"), 0o700))
	}
}
