package words

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestShapeFollowsTheShellsQuoting(t *testing.T) {
	for line, want := range map[string][]string{
		"":                        nil,
		"  a \t b\r\n c ":         {"a", "b", "c"},
		`a'b c'd "e f"`:           {"ab cd", "e f"},
		`'' ""`:                   {"", ""},
		`a\ b \' "\"\\\n" '\'`:    {"a b", "'", `"\\n`, `\`},
		"a \\\n b\\\nc":           {"a", "bc"},
		"a#b # comment\n-c":       {"a#b", "-c"},
		"# why\n\na\n# end\n\n":   {"a"},
		"'a\nb' '$(c)' $$(d)":     {"a\nb", "$(c)", "$$(d)"},
		`${A:-x y}/z $$ $B`:       {"${A:-x y}/z", "$$", "$B"},
		`${A:-${B:-a|b} c} d`:     {"${A:-${B:-a|b} c}", "d"},
		`$${A b}`:                 {"$${A", "b}"},
		`sh -c 'a | b && c > d'`:  {"sh", "-c", "a | b && c > d"},
		"café ./dossier\\ privé/": {"café", "./dossier privé/"},
	} {
		got, err := Shape(line)
		require.NoError(t, err, line)
		assert.Equal(t, want, got, line)
	}
}

func TestShapeRefusesWhatNeedsAShellOrNeverEnds(t *testing.T) {
	for line, want := range map[string]string{
		"a | b":        "unquoted | is shell syntax",
		"a&&b":         "unquoted &&",
		"a 2> f":       "unquoted >",
		"a; b":         "unquoted ;",
		"a\nb c\n":     `the line "b c" is a second command`,
		"a # why\n\nb": `the line "b" is a second command`,
		"a $(b)":       "unquoted $( is shell syntax",
		"a `b`":        "unquoted ` is shell syntax",
		"a 'b":         "' quote is never closed",
		`a "b\"`:       `" quote is never closed`,
		`a\`:           "ends in a backslash",
		"a ${B":        "${ is never closed",
	} {
		_, err := Shape(line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestShapeTakesOnlyTheKnownPlaceholders(t *testing.T) {
	got, err := Shape("git log --out=<fixture> <any> <source> <rest>")
	require.NoError(t, err)
	assert.Equal(t, []string{"git", "log", "--out=<fixture>", "<any>", "<source>", "<rest>"}, got)
	_, err = Shape("git <fixtures>")
	assert.ErrorContains(t, err, "none of <any> <fixture> <source> <rest>")
}

func TestArgumentsTakeOperatorsForText(t *testing.T) {
	got, err := Arguments("-run A|B -skip\n'C D'")
	require.NoError(t, err)
	assert.Equal(t, []string{"-run", "A|B", "-skip", "C D"}, got)
}

func singleQuoted(list []string) string {
	var b strings.Builder
	for _, word := range list {
		b.WriteString("'" + strings.ReplaceAll(word, "'", `'\''`) + "' ")
	}
	return b.String()
}

func TestAnyWordsSurviveEitherKindOfQuotes(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a é'\"\\${}#|&<>;\n\t"))), 1, 5).Draw(t, "words")
		var double string
		for _, word := range want {
			double += `"` + escape.Replace(word) + "\"\n "
		}
		for _, line := range []string{singleQuoted(want), double} {
			got, err := Shape(line)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{`a 'b c' "d\"" e\ f`, "${A:-b c} $$ # x\n y", "a | <any>", "\xff\\\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		got, err := Shape(line)
		if err != nil {
			require.Nil(t, got)
			return
		}
		require.LessOrEqual(t, len(strings.Join(got, "")), len(line))
		again, err := Shape(singleQuoted(got))
		require.NoError(t, err)
		require.Equal(t, got, again)
		same, err := Arguments(line)
		require.NoError(t, err)
		require.Equal(t, got, same)
	})
}

func TestHintNamesTheNearestAndListsAllWhenUnsure(t *testing.T) {
	known := []string{"run", "ready", "fixtures"}
	assert.Equal(t, `did you mean "ready"?`, Hint("raedy", known))
	assert.Equal(t, `did you mean "fixtures"?`, Hint("FIXTURE", known))
	assert.Equal(t, "known: run, ready, fixtures", Hint("readiness", known))
	assert.Equal(t, "known: s3", Hint("s4", []string{"s3"}))
	assert.Equal(t, "there are none", Hint("x", nil))
}

func TestBackslashesInPathsStayOnWindows(t *testing.T) {
	defer func(was bool) { backslashSeparates = was }(backslashSeparates)
	backslashSeparates = true
	got, err := Shape(`.\app.exe $SCRATCH_ROOT\$NAME a\ b \| .\\doubled "C:\Program Files\x" dir\`)
	require.NoError(t, err)
	want := []string{`.\app.exe`, `$SCRATCH_ROOT\$NAME`, "a b", "|", `.\doubled`, `C:\Program Files\x`, `dir\`}
	assert.Equal(t, want, got)
}
