//go:build integration && unix

package expand

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// commandStrings generates commands that print their arguments. Unquoted variables have values that a shell would not
// split, since a plain command never splits a value.
func commandStrings() *rapid.Generator[string] {
	joined := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 4), func(list []string) string {
			return strings.Join(list, "")
		})
	}
	between := func(quote string, text *rapid.Generator[string]) *rapid.Generator[string] {
		return rapid.Map(text, func(s string) string { return quote + s + quote })
	}
	plain := rapid.OneOf(
		joined("a", "é", " ", "-c", "=", "/", "%", "!", "$A", "${A}", "${NONE:-$A}", `\$`, `\\`, `\ `, `\'`, "\\\n"),
		between("'", joined("a", " ", "$A", "$", "${", `\`, `"`, "*", ";", "#", "\n")),
		between(`"`, joined("a", " ", "$A", "$CODE", "${EMPTY:-b c}", `\$A`, `\"`, `\a`, "$ ", "'", "*", "\n", "\\\n")),
	)
	syntax := rapid.SampledFrom([]string{
		"*", "?", "[fg]", "[", "]", " ~", "~", " #", "#", "$#", "$?", "${A#x}", "${#A}", "$((1+1))", "$(echo b)",
		"`echo b`", "; show ", " && show ", " || show ", "\nshow ", " | cat; show ", "; false; show ",
		"'", `"`, "$NONE",
	})
	return rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{
			"show ", "show ", "show ", "A=y show ", "env A=y show ", "exec show ", "'show' ", "sh -c 'show $A \"$@\"' ",
			`sh -c "A=y; show $A \$A" `, "show sh -c ",
		})
		parts := rapid.SliceOfN(rapid.OneOf(plain, plain, plain, plain, plain, syntax), 0, 5).Draw(t, "parts")
		return start.Draw(t, "start") + strings.Join(parts, "")
	})
}

func TestAStringMeansWhatItMeansInAShell(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "show"), []byte("#!/bin/sh\nprintf '<%s>' $# \"$@\"\n"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "f"), nil, 0o600))
	for name, value := range map[string]string{
		"PATH": dir + ":/usr/bin:/bin", "HOME": dir, "A": "xz", "Aa": "long", "EMPTY": "", "CODE": "tcp(h:1) '$A' *",
	} {
		t.Setenv(name, value)
	}
	run := func(args ...string) (string, bool) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		out, err := cmd.Output()
		return string(out), err == nil
	}
	// $$ differs from shell to shell. A final backslash and a line that starts with a flag are refused on purpose.
	leftOut := regexp.MustCompile(`\$\$|\\$|\n[\s\\]*-`)
	lines := commandStrings().Filter(func(line string) bool { return !leftOut.MatchString(line) })
	rapid.Check(t, func(t *rapid.T) {
		line := lines.Draw(t, "line")
		want, wantOK := run("sh", "-euc", line)
		words, err := Parse(line)
		if err == nil {
			words, err = Command(words, os.LookupEnv)
		}
		if err != nil {
			require.False(t, wantOK, "sh accepts what gives %v", err)
			return
		}
		got, ok := run(words...)
		require.Equal(t, want, got, "%q", words)
		require.Equal(t, wantOK, ok, "%q", words)
	})
}
