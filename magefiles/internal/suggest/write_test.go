package suggest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// rewrite writes fixes into a file with the given text, and returns its text afterwards.
func rewrite(t require.TestingT, dir, text string, fixes ...guard.Fix) (string, error) {
	file := filepath.Join(dir, "scratch.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	changed, writeErr := patched(t, text, fixes...).Write(file)
	after, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, string(after) != text, changed)
	return string(after), writeErr
}

func utf16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

func TestWriteOnlyInserts(t *testing.T) {
	const section = "test:\n  lease: [./...]\n"
	// «» is what is inserted, and ‹› what is removed.
	for _, marked := range []string{
		"«" + section + "»",
		"# only a comment«\n" + section + "»",
		"---\n«" + section + "»",
		"version: 1\n«" + section + "»...\n",
		"apps:\n    a:\n        run: a\n«test:\n    lease: [./...]\n»",
		"test:  # why\n«  lease: [./...]\n»\n# next\napps: {}\n",
		"test:‹ {}›  # why\n«  lease: [./...]\n»",
		"test:‹ ~›\n«  lease: [./...]\n»",
		"\uFEFFtest:\r\n  env: {É: é}\r\n«  lease: [./...]\r\n»",
		"test: &unused\n  env:\n    A: |\n      # text\n«  lease: [./...]\n»# next\n",
		"x: &x {env: {}}\ntest:\n  <<: *x\n«  lease: [./...]\n»",
		"test:\n  lease:\n  - a  # why\n«  - ./...\n»  env: {}\n",
		"test:\n  lease: &unused\n    - a\n«    - ./...\n»",
		"test:\n  lease: [é, \"]#\", it's«, ./...»]  # why\n",
		"test:\n  lease: [\n    a«,»  # ] why\n«    ./...\n»  ]\n",
		"test:\n  lease: «[»a«, ./...]»  # why\n",
		"test:\n  lease:« [./...]»  # why\n",
		"test:\n  lease: [" + strings.Repeat("a", 106) + "«,\n    ./...»]\n",
		`{"test":{"env":{"A":"}"}«, lease: [./...]»}}`,
		"{test: ‹null›«{lease: [./...]}»}",
		"test: {lease: [./...]}  # it is there already\n",
	} {
		before := regexp.MustCompile(`(?s)«.*?»|[‹›]`).ReplaceAllString(marked, "")
		want := regexp.MustCompile(`(?s)‹.*?›|[«»]`).ReplaceAllString(marked, "")
		after, err := rewrite(t, t.TempDir(), before, guard.Fix{Lease: "./..."})
		assert.NoError(t, err, before)
		assert.Equal(t, want, after)
	}
	after, err := rewrite(t, t.TempDir(), utf16("version: 1\n"), guard.Fix{Lease: "./..."})
	require.NoError(t, err)
	assert.Equal(t, "version: 1\n"+section, after)
}

func TestWriteRefusesWhatItCannotEditSafely(t *testing.T) {
	for text, want := range map[string]string{
		"x: &x {}\ntest: *x\n":                        ":2: test is the alias *x",
		"x: &x [a]\ntest:\n  lease: *x\n":             ":3: test.lease is the alias *x",
		"x: &x {lease: [a]}\ntest:\n  <<: *x\n":       ":3: test.lease comes through a merge key",
		"test:\n  lease: &x [a]\n  packages: *x\n":    ":2: test.lease has the anchor &x",
		"test:\n  lease: >-\n    a\n":                 ":2: only a plain or quoted value on one line",
		"test:\n  env:\n    A: |+\n      a\n\nx: y\n": ":5: an addition here would change the meaning",
	} {
		after, err := rewrite(t, t.TempDir(), text, guard.Fix{Lease: "./..."})
		assert.ErrorContains(t, err, "scratch.yaml"+want)
		assert.Equal(t, 2, harness.ExitCode(err))
		assert.Equal(t, text, after)
	}
}

func TestWriteKeepsTheModeAndALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("modes and links differ on Windows")
	}
	dir := t.TempDir()
	file, link := filepath.Join(dir, "shared.yaml"), filepath.Join(dir, "scratch.yaml")
	_, err := patched(t, "", write("a")).Write(file)
	require.NoError(t, err)
	require.NoError(t, os.Chmod(file, 0o640))
	require.NoError(t, os.Symlink("shared.yaml", link))
	_, err = patched(t, "", write("b")).Write(link)
	require.NoError(t, err)

	text, _ := os.ReadFile(file)
	assert.Equal(t, "test:\n  allow:\n    write: [a, b]\n", string(text))
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
	entries, _ := os.ReadDir(dir)
	assert.Len(t, entries, 2)
}

// drawValue writes a list of strings, or a map of such values, in any of YAML's layouts.
func drawValue(t *rapid.T, value any, indent, step string, inFlow bool) string {
	comment := func() string { return rapid.SampledFrom([]string{"", " # a: [b", " # it's"}).Draw(t, "comment") }
	style := rapid.IntRange(0, 4).Draw(t, "style")
	flow := inFlow || style < 2
	var parts []string
	brackets := "[]"
	switch value := value.(type) {
	case []string:
		for _, item := range value[:rapid.IntRange(0, len(value)).Draw(t, "items")] {
			parts = append(parts, map[bool]string{true: item, false: "- " + item + comment() + "\n"}[flow])
		}
		if len(parts) == 1 && style == 0 {
			return " " + value[0] + map[bool]string{false: comment() + "\n"}[inFlow]
		}
	case []entry:
		brackets = "{}"
		for _, e := range rapid.Permutation(value).Draw(t, "order")[:rapid.IntRange(0, len(value)).Draw(t, "keys")] {
			parts = append(parts, e.key+":"+drawValue(t, e.value, indent+step, step, flow))
		}
	}
	if !flow {
		return comment() + "\n" + strings.Join(slices.Insert(parts, 0, ""), indent+step)
	}
	gap := ""
	if style == 1 {
		gap = comment() + "\n" + indent + step
	}
	return " " + brackets[:1] + gap + strings.Join(parts, ", "+gap) + gap + brackets[1:] +
		map[bool]string{false: comment() + "\n"}[inFlow]
}

type entry struct {
	key   string
	value any
}

func TestWriteKeepsAnyLayoutAndIsIdempotent(t *testing.T) {
	dir, items := t.TempDir(), []string{"a", `"b]"`, "'c # d'"}
	rules := []entry{{"read", items}, {"write", items}}
	section := []entry{
		{"lease", items}, {"allow", rules}, {"ignore", rules},
		{"programs", []entry{{"git", []entry{{"pass", items}, {"from", items}}}}},
	}
	rapid.Check(t, func(t *rapid.T) {
		step := strings.Repeat(" ", rapid.IntRange(1, 4).Draw(t, "step"))
		before := "# first\ntest:" + drawValue(t, section, "", step, false) + "\n# last\napps: {}\n"
		crlf := rapid.Bool().Draw(t, "crlf")
		if crlf {
			before = strings.ReplaceAll(before, "\n", "\r\n")
		}
		values := rapid.SliceOfN(rapid.OneOf(rapid.Just("a"), rapid.StringN(1, 60, -1)), 1, 6).Draw(t, "values")
		fixes := []guard.Fix{
			{Lease: values[0], Allow: guard.Rules{Write: values}, Ignore: guard.Rules{Read: values}},
			{Program: &guard.Program{Name: "git", Pass: values, AnyChildren: true}},
			{Program: &guard.Program{Name: "sh", Run: []string{"sh", "<rest>"}, Pass: values}},
		}
		after, err := rewrite(t, dir, before, fixes...)
		require.NoError(t, err, before)
		require.Empty(t, patched(t, after, fixes...).Line(), after)
		comments := regexp.MustCompile(`# (first|last|a: \[b|it's)\r?\n`)
		require.Equal(t, comments.FindAllString(before, -1), comments.FindAllString(after, -1))
		require.Equal(t, crlf, strings.Count(after, "\r\n") == strings.Count(after, "\n"), fmt.Sprintf("%q", after))
		again, err := rewrite(t, dir, after, fixes...)
		require.NoError(t, err)
		require.Equal(t, after, again)
	})
}
