package yamltree_test

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/internal/yamltree"
)

func render(n *yamltree.Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, render(item))
	}
	for _, p := range n.Pairs {
		parts = append(parts, p.Key+"="+render(p.Value))
	}
	switch n.Kind {
	case yamltree.Null:
		return "<null>"
	case yamltree.List:
		return "[" + strings.Join(parts, " ") + "]"
	case yamltree.Map:
		return "{" + strings.Join(parts, " ") + "}"
	}
	return n.Value
}

func inUTF16(order binary.AppendByteOrder, text string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func TestEveryEncodingGivesTheSameTreeAndLines(t *testing.T) {
	const text = "# note\n---\npath: é 🌱/x\ntext: |\n  a\n  b\nlast: 1\n"
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for name, data := range map[string][]byte{
		"UTF-8":          []byte(text),
		"UTF-8, mark":    []byte("\uFEFF" + text),
		"CRLF":           []byte(crlf),
		"UTF-16LE, mark": inUTF16(binary.LittleEndian, "\uFEFF"+crlf),
		"UTF-16BE, mark": inUTF16(binary.BigEndian, "\uFEFF"+text),
	} {
		n, err := yamltree.Parse("f", data)
		require.NoError(t, err, name)
		assert.Equal(t, "{path=é 🌱/x text=a\nb\n last=1}", render(n), name)
		assert.Equal(t, 7, n.Pairs[2].Line, name)
	}
}

func TestValuesComeAsWritten(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "<null>",
		"# nothing\n":                     "<null>",
		"---\n---\na: 1\n---\n# end\n":    "{a=1}",
		"[010, 1.10, yes, 0x1F, '', ~]":   "[010 1.10 yes 0x1F  <null>]",
		"a: 'null'\nb:\nc: !!binary aGk=": "{a=null b=<null> c=hi}",
		"a: &x [1]\nb: *x":                "{a=[1] b=[1]}",
		"'<<': 1":                         "{<<=1}",
		"- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {<<: [*a, *b], x: 3}": "[{x=1 y=1} {y=2 z=2} {y=1 z=2 x=3}]",
	} {
		n, err := yamltree.Parse("f", []byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, render(n), text)
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	laughs := "l0: &l0 [x]\n"
	for i := 1; i < 30; i++ {
		laughs += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 10))
	}
	for name, tt := range map[string]struct {
		text  string
		line  int
		cause string
	}{
		"tab":                 {"a:\n\tb: 1\n", 2, "tab"},
		"tab after a value":   {"x: 1\na:\n  b: 1\n\n\tc: 2\nd: 1\n", 5, "tab"},
		"duplicate":           {"a:\n  b: 1\n  'b': 2\n", 3, `duplicate key "b", first given on line 2`},
		"second document":     {"a: 1\n---\nb: 2\n", 2, "second document"},
		"outdented":           {"x: 1\na:\n  b:\n    c: 1\n    d: 1\n   e: 1\nf: 1\n", 6, "indentation"},
		"on the first line":   {"a: b: c\nd: 1\n", 1, "quote"},
		"no colon":            {"a: 1\nb\nc: 1\n", 2, "colon"},
		"open quote":          {"a: 1\nb: \"x\nc: 1\nd: 1\n", 2, "never closed"},
		"open quote, line 1":  {"b: 'x\nc: 1\nd: 1\n", 1, "never closed"},
		"open bracket":        {"a: 1\nb: [1, 2\nc: 1\nd: 1\n", 2, "']'"},
		"after a long list":   {"a: [1,\n 2,\n 3]\nb: @x\n", 4, "quote"},
		"unknown anchor":      {"a: 1\nb: 1\nc: *x\nd: 1\n", 3, "unknown anchor"},
		"Latin-1":             {"a: 1\nb: caf\xe9\n", 2, "UTF-8"},
		"control character":   {"a: 1\nb: 1\nc: \x00\nd: 1\n", 3, "control"},
		"cut UTF-16":          {"\xff\xfea", 1, "save the file as UTF-8"},
		"UTF-16, no mark":     {"a\x00:\x00", 1, "save the file as UTF-8"},
		"merge of text":       {"a:\n  <<: x\n", 2, "merges only"},
		"map as key":          {"a: 1\nb: {{x}}\n", 2, "plain text"},
		"bad binary":          {"a: !!binary '*'\n", 1, "base64"},
		"alias inside itself": {"a: &x\n  b: *x\n", 2, "inside the value"},
		"too many values":     {laughs, 6, "200000 values"},
		"too much text": {
			"a: &a " + strings.Repeat("x", 1<<19) + "\nb: [" + strings.Repeat("*a,", 40) + "]", 2, "16 MiB",
		},
		"too deep":  {strings.Repeat("[", 100) + strings.Repeat("]", 100), 1, "limit of 64"},
		"too large": {strings.Repeat("#", 1<<20+1), 0, "1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := yamltree.Parse("f.yaml", []byte(tt.text))
			var fault *yamltree.Error
			require.ErrorAs(t, err, &fault)
			assert.Equal(t, "f.yaml", fault.File)
			assert.Equal(t, tt.line, fault.Line, fault.Msg)
			assert.Contains(t, fault.Msg, tt.cause)
		})
	}
}

func TestFindTakesEitherEndingButNotBoth(t *testing.T) {
	dir := t.TempDir()
	path, err := yamltree.Find(dir, "x")
	require.NoError(t, err)
	assert.Empty(t, path)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "x.yml"), nil, 0o600))
	path, err = yamltree.Find(dir, "x")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, "x.yml"), path)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "x.yaml"), nil, 0o600))
	_, err = yamltree.Find(dir, "x")
	assert.ErrorContains(t, err, "keep only one")
}

func TestLoadRefusesAFolderAndAMissingFile(t *testing.T) {
	dir := t.TempDir()
	_, err := yamltree.Load(dir)
	assert.EqualError(t, err, dir+": is a directory; it must be a file")
	_, err = yamltree.Load(filepath.Join(dir, "none"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
