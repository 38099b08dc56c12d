package decision_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

func judge(shape, args []string) decision.Verdict {
	return withRules(rule("r", append([]string{"tool"}, shape...)...)).Exec(start(append([]string{"tool"}, args...)...))
}

func TestAShapeIsTheWholeCommandLine(t *testing.T) {
	for _, c := range []struct{ shape, args, differs string }{
		{"", "", ""},
		{"", "x", "word 2 is x where the rule has nothing"},
		{"log -1", "log -1", ""},
		{"log -1", "log", "word 3 is nothing where the rule has -1"},
		{"log -1", "log -10", "word 3 is -10 where the rule has -1"},
		{"log -1", "-1 log", "word 2 is -1 where the rule has log"},
		{"*.go", "a.go", "word 2"},
		{"<any>", "--force", ""},
		{"<any>", "", "word 2 is nothing"},
		{"<any>", "a b", "word 3 is b"},
		{"a <rest>", "a", ""},
		{"a <rest>", "a b c", ""},
		{"a <rest>", "b a", "word 2"},
		{"<fixture>", root + "/a", ""},
		{"<fixture>", root + "/a/../b", ""},
		{"<fixture>", root + "/../other", "word 2"},
		{"<fixture>", root + "0/a", "word 2"},
		{"<fixture>", root + "/link", "word 2"},
		{"<fixture>", "a", "word 2"},
		{"<fixture>", "<fixture>", "word 2"},
		{"--out=<fixture>", "--out=" + root + "/a", ""},
		{"--out=<fixture>", "--out=/etc/a", "word 2"},
		{"--out=<fixture>", "--out=", "word 2"},
		{"--out=<fixture>", root + "/a", "word 2"},
		{"<source>", "go.mod", ""},
		{"<source>", checkout, ""},
		{"<source>", "../other", "word 2"},
		{"<source>", root + "/a", "word 2"},
		{"<source>", "--output=x", "word 2"},
		{`\<any>`, "<any>", ""},
		{`\<any>`, "x", "word 2"},
	} {
		v := judge(strings.Fields(c.shape), strings.Fields(c.args))
		assert.Equal(t, c.differs == "", v.Errno == 0, "%q for %q", c.shape, c.args)
		assert.Contains(t, v.Detail, c.differs, "%q for %q", c.shape, c.args)
	}
}

func TestAShapeThatCannotMeanWhatItSaysIsAnError(t *testing.T) {
	for shape, want := range map[string]string{
		"":                   "names no program",
		"<any> x":            "first word",
		"<rest>":             "first word",
		"<source>":           "first word",
		"git <rest> x":       "must be the last",
		"git <fixtures>":     "no placeholder",
		"git <fixture>/out":  "no placeholder",
		"git <source>/a.txt": "no placeholder",
	} {
		assert.ErrorContains(t, decision.CheckShape(strings.Fields(shape)), want, shape)
	}
	for _, shape := range []string{"<fixture> <rest>", "git --out=<fixture> <any>", `git \<html>`,
		"git <a@example.com>", "test 1 < 2"} {
		assert.NoError(t, decision.CheckShape(strings.Fields(shape)), shape)
	}
}

// awkward makes words of the pieces that mean something to a shape.
var awkward = rapid.Custom(func(t *rapid.T) string {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"<any>", "<fixture>", "<source>", "<rest>", "<x>", `\`, "-", "=", "/", "/..", " ", "\n", "\xff", root, checkout,
	}))
	return strings.Join(rapid.SliceOfN(piece, 0, 3).Draw(t, "pieces"), "")
})

// shapeAndArgs draws a shape, arguments that fit it, and for each one a word that does not.
func shapeAndArgs(t *rapid.T) (shape, args, misfits []string) {
	for range rapid.IntRange(1, 6).Draw(t, "words") {
		name, prefix := rapid.StringMatching(`[a-z]{1,4}`).Draw(t, "name"),
			rapid.SampledFrom([]string{"", "--to="}).Draw(t, "prefix")
		text := awkward.Draw(t, "text")
		word := rapid.SampledFrom([][3]string{
			{name, name, name + "x"},
			{`\` + text, text, text + " "},
			{"-D<any>", "-D" + text, "-E" + text},
			{prefix + "<fixture>", prefix + root + "/x" + name, prefix + root + "/../" + name},
			{prefix + "<source>", prefix + name, prefix + "../../" + name},
		}).Draw(t, "word")
		shape, args, misfits = append(shape, word[0]), append(args, word[1]), append(misfits, word[2])
	}
	return shape, args, misfits
}

func TestOneWrongWordIsRefusedAndNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, args, misfits := shapeAndArgs(t)
		require.Equal(t, allowed, outcome(judge(shape, args)))
		i := rapid.IntRange(0, len(args)-1).Draw(t, "at")
		args[i] = misfits[i]
		v := judge(shape, args)
		require.NotZero(t, v.Errno)
		require.Contains(t, v.Detail, fmt.Sprintf("word %d is", i+2))
		require.NotContains(t, v.Detail, "\n")
	})
}

func TestOnlyRestTakesMoreWordsAndNothingTakesFewer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, args, _ := shapeAndArgs(t)
		longer, open := slices.Concat(args, rapid.SliceOfN(awkward, 1, 3).Draw(t, "more")),
			slices.Concat(shape, []string{"<rest>"})
		require.NotZero(t, judge(shape, longer).Errno)
		require.Zero(t, judge(open, longer).Errno)
		require.NotZero(t, judge(open, args[:len(args)-1]).Errno)
	})
}

func checkSuggestion(t require.TestingT, args []string) {
	wanted := testPolicy().Exec(start(append([]string{"tool"}, args...)...)).Wanted
	require.NoError(t, decision.CheckShape(wanted.Run))
	shape := wanted.Run[1:]
	require.Equal(t, allowed, outcome(judge(shape, args)), "shape %q", shape)
	require.NotZero(t, judge(shape, append(slices.Clone(args), "more")).Errno)
	for i, arg := range args {
		require.NotContains(t, shape[i], root, "the next run has another root")
		if other := slices.Clone(args); !strings.Contains(arg, root) {
			other[i] += "x"
			require.NotZero(t, judge(shape, other).Errno, "shape %q is wider than %q", shape, args)
		}
	}
}

func TestTheSuggestedShapeAllowsExactlyWhatWasSeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkSuggestion(t, rapid.SliceOfN(awkward, 0, 4).Draw(t, "args")) })
}

func FuzzTheSuggestedShapeAllowsExactlyWhatWasSeen(f *testing.F) {
	for _, seed := range []string{"", "<rest>", `\<any>`, "<fixture>/a", "--out=" + root + "/a", `\` + root,
		root + "/.."} {
		f.Add(seed, "x")
	}
	f.Fuzz(func(t *testing.T, a, b string) { checkSuggestion(t, []string{a, b}) })
}
