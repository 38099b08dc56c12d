package expand_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
)

func lookup(name string) (string, bool) {
	value, ok := map[string]string{"PORT": "80", "PORT_2": "81", "EMPTY": "", "ODD": "a b $PORT ${"}[name]
	return value, ok
}

func TestAWordExpandsOnce(t *testing.T) {
	for word, want := range map[string]string{
		"":                     "",
		"$PORT":                "80",
		"$PORT_2":              "81",
		"${PORT}_2":            "80_2",
		"h:$PORT/$PORT":        "h:80/80",
		"$EMPTY":               "",
		"$ODD":                 "a b $PORT ${",
		"${PORT:-1}":           "80",
		"${PORT:-$NONE}":       "80",
		"${NONE:-../a b}":      "../a b",
		"${NONE:-}":            "",
		"${EMPTY:-1}":          "1",
		"${NONE:-a:-b}":        "a:-b",
		"${NONE:-${NONE:-1}}2": "12",
		"${NONE:-$ODD}":        "a b $PORT ${",
		`${NONE:-{"a":1}}`:     `{"a":1}`,
		"$$PORT":               "$PORT",
		"$$$PORT":              "$80",
		"$${PORT}":             "${PORT}",
		"^a$":                  "^a$",
		"$1 $(x) $é":           "$1 $(x) $é",
	} {
		got, err := expand.Word(word, lookup)
		assert.NoError(t, err, word)
		assert.Equal(t, want, got, word)
	}
}

func TestABadReferenceSaysWhatToWrite(t *testing.T) {
	for word, want := range map[string]string{
		"$NONE":           "unknown variable $NONE",
		"$port":           "unknown variable $port",
		"${NONE}":         "unknown variable $NONE",
		"${EMPTY:-$NONE}": "unknown variable $NONE",
		"${PORT":          "no closing brace",
		"${}":             "neither",
		"${1}":            "neither",
		"${PORT:+x}":      "neither",
		"${PORT-x}":       "neither",
		strings.Repeat("${A:-", 1e5) + strings.Repeat("}", 1e5): "nests too deep",
	} {
		_, err := expand.Word(word, lookup)
		require.ErrorContains(t, err, want, "%.20s", word)
		assert.ErrorContains(t, err, "write $$ for a dollar")
		assert.Less(t, len(err.Error()), 200)
	}
}

func TestWordsNeitherSplitNorVanishNorChangeTheirSource(t *testing.T) {
	words := []string{"$ODD", "$EMPTY", "x"}
	got, err := expand.Words(words, lookup)
	require.NoError(t, err)
	assert.Equal(t, []string{"a b $PORT ${", "", "x"}, got)
	assert.Equal(t, "$ODD", words[0])

	_, err = expand.Words([]string{"x", "$NONE"}, lookup)
	assert.ErrorContains(t, err, "$NONE")
}

func TestANameIsAsInAShell(t *testing.T) {
	for text, want := range map[string]bool{
		"A": true, "_a1": true, "": false, "1A": false, "A-B": false, "A=": false, "É": false,
	} {
		assert.Equal(t, want, expand.IsName(text), text)
	}
}

func FuzzAnyTextSurvivesQuotingAndBeingAValue(f *testing.F) {
	for _, seed := range []string{"", "$", "$$", "$A", "${A:-${B}}", "${", "}", "a\xff$\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := func(name string) (string, bool) {
			require.True(t, expand.IsName(name), name)
			return text, true
		}
		for _, word := range []string{expand.Quote(text), "$A", "${A}", "${A:-}"} {
			got, err := expand.Word(word, value)
			require.NoError(t, err)
			require.Equal(t, text, got)
		}
		if got, err := expand.Word(text, value); !strings.Contains(text, "$") {
			require.NoError(t, err)
			require.Equal(t, text, got)
		}
	})
}

func TestATemplateLeavesLiteralNamesAlone(t *testing.T) {
	lookup := func(name string) (string, bool) { return "80", name == "PORT" || name == "HOME" }
	for _, c := range []struct{ literal, text, want string }{
		{"host uri", "$host:$PORT${uri}x $$host", "$host:80${uri}x $host"},
		{"HOME", "$HOME ${HOME:-$PORT}", "$HOME ${HOME:-80}"},
		{"*", "$all $PORT ${PORT} $$ $$PORT $1", "$all 80 80 $$ $$PORT $1"},
		{"*", "${a.b} ${PORT.x} ${X:-y} ${ $", "${a.b} ${PORT.x} ${X:-y} ${ $"},
		{"* HOME", "$HOME $PORT", "$HOME 80"},
	} {
		got, err := expand.Template(c.text, lookup, strings.Fields(c.literal))
		assert.NoError(t, err, c.text)
		assert.Equal(t, c.want, got)
	}
	_, err := expand.Template("$host $hots", lookup, []string{"host"})
	assert.ErrorContains(t, err, "unknown variable $hots")
}
