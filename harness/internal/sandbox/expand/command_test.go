package expand

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func onlyA(name string) (string, bool) { return "a b", name == "A" || name == "SHELL" }

func TestAPlainCommandRunsDirectly(t *testing.T) {
	for line, want := range map[string][]string{
		`x $A "$A"b '$A' \$A "\$A" ${B:-$A} $`: {"x", "a b", "a bb", "$A", "$A", "$A", "a b", "$"},
		"\nx ./... a#b a~ {} [ k=v \\\n '*'\n": {"x", "./...", "a#b", "a~", "{}", "[", "k=v", "*"},
		`env sh -ec 'kill $$ $B' '$A' $A`:      {"env", "sh", "-ec", "kill $$ $B", "$A", "a b"},
	} {
		words, err := Parse(line)
		require.NoError(t, err, line)
		got, err := Command(words, onlyA)
		require.NoError(t, err, line)
		assert.Equal(t, want, got, line)
	}
}

func TestOtherShellSyntaxGoesToTheShellUnexpanded(t *testing.T) {
	for _, line := range []string{
		"a && b $A", "a >f", "a *.js", "a [bc]", "a ~/b", "A=1 b", "a\nb", "cd a", "exit 1", ". ./a", "! a", "(a)",
		"a $(b)", "a \"`b`\"", "a ${A#b}", `a ${A:-"b"}`, "a $1", "a $$", "a # b", `sh -c "echo $A"`,
	} {
		words, err := Parse(line)
		require.NoError(t, err, line)
		got, err := Command(words, onlyA)
		require.NoError(t, err, line)
		assert.Equal(t, []string{"sh", "-euc", line}, got)
	}
}

func TestBackslashesInPathsStayOnWindows(t *testing.T) {
	defer func(was bool) { backslashSeparates = was }(backslashSeparates)
	backslashSeparates = true
	got, err := Parse(`.\app.exe $ROOT\$NAME a\ b \| .\\doubled "C:\Program Files\x" dir\`)
	require.NoError(t, err)
	assert.Equal(t, []string{`.\app.exe`, `${ROOT}\$NAME`, "a b", "|", `.\doubled`, `C:\Program Files\x`, `dir\`}, got)
}

func TestVariablesExpandInAListExceptInAScript(t *testing.T) {
	for before, isScript := range map[string]bool{
		"sh -c": true, "/bin/bash -ec": true, "bash -o pipefail -c": true, "bash -euo pipefail -c": true,
		"env X=1 timeout 5 dash -c": true, "zsh --no-rcs -c -e": true, "sh -c --": true, "$SHELL -lc": true,
		`C:\Git\bash.exe -c`: true, "busybox sh -c": true,
		"sh": false, "sh -e": false, "sh x.sh -c": false, "./x.sh -c": false, "ssh -c": false, "psql -c": false,
	} {
		got, err := Command(append(strings.Fields(before), "$A", "$A"), onlyA)
		require.NoError(t, err, before)
		assert.Equal(t, isScript, got[len(got)-2] == "$A", before)
		assert.Equal(t, "a b", got[len(got)-1], before)
	}
}

func TestTheWordsAfterTheDashesReachAScriptOrAreRefused(t *testing.T) {
	args := []string{"-g", "it's"}
	for script, want := range map[string][]string{
		"a && b\n":              {`a && b -g 'it'\''s'`},
		"# $1\nawk '$1' \"#\"":  {"# $1\nawk '$1' \"#\" -g 'it'\\''s'"},
		`a "it's" "$@" | tee f`: {`a "it's" "$@" | tee f`, "sh", "-g", "it's"},
	} {
		got, err := AppendArgs([]string{"sh", "-euc", script}, args)
		require.NoError(t, err, script)
		assert.Equal(t, want, got[2:], script)
	}
	for _, script := range []string{"a # why", "a;", "a &", "(a)", "if a; then b; fi", "a <<E\nb\nE", "a\nexit $?"} {
		_, err := AppendArgs([]string{"sh", "-euc", script}, args)
		assert.ErrorContains(t, err, `write "$@" where they belong`, script)
	}
}

func TestAScriptIsShownOnOneLine(t *testing.T) {
	assert.Equal(t, "a && b", Show([]string{"sh", "-euc", "a && b"}))
	assert.Equal(t, "a ... (3 lines)", Show([]string{"sh", "-euc", "a\nb\nc\n"}))
}

func TestTheWordsAfterTheDashesAreNotAppendedToAPipeline(t *testing.T) {
	for script, isPiped := range map[string]bool{
		"a | tee f": true, "a|b": true, "a 2>&1 | tee f 2>&1": true, "a |& b": true, "a |\n  b": true,
		"a | # why\n  b": true, "a | b \\\n c": true, "x && a | b &>f": true, "a | b $(c; d) e": true, "(a) | b": true,
		"a || b": false, "a | b && c": false, "a | b; c": false, "a | b\nc": false, "a | b || c": false,
		"a '|' b": false, `a "x|y"`: false, `a \| b`: false, "a $(b | c) d": false, "a `b | c`": false, "a >|f": false,
	} {
		_, err := AppendArgs([]string{"sh", "-euc", script}, []string{"t.py"})
		if isPiped {
			assert.ErrorContains(t, err, `ends in a pipeline`, script)
		} else {
			assert.NoError(t, err, script)
		}
	}
}
