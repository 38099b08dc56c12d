// Package markdown writes the generated parts of the manual, and checks that they are up to date.
package markdown

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Section checks that a page has want between the lines <!-- begin NAME: ... --> and <!-- end NAME -->.
// With update, it puts want there. command is what a developer runs for that.
func Section(t testing.TB, page, name, want string, update bool, command string) {
	t.Helper()
	data, err := os.ReadFile(page)
	require.NoError(t, err)
	text := string(data)
	section := regexp.MustCompile(`(?s)<!-- begin ` + name + `: [^\n]*-->\n(.*)<!-- end ` + name + ` -->`)
	at := section.FindStringSubmatchIndex(text)
	require.NotNil(t, at, "%s lacks the markers of the section %s", page, name)
	want = "\n" + strings.TrimSpace(want) + "\n\n"
	if update {
		require.NoError(t, os.WriteFile(page, []byte(text[:at[2]]+want+text[at[3]:]), 0o644))
		return
	}
	assert.Equal(t, want, text[at[2]:at[3]], "%s is out of date; run %s", page, command)
}

// Row returns a line of a Markdown table.
func Row(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return line + "\n"
}

// Header returns the first two lines of a Markdown table.
func Header(cells ...string) string {
	return Row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

// code matches a word that Markdown would misread or that a user types: one with $, <, *, _ or [, or a flag.
var code = regexp.MustCompile(`[^\s(]*[$<*_\[](?:\S*[^\s.,;:)])?|\B--?[a-z][a-z-]*`)

// Prose turns plain text, such as a line of help, into Markdown.
func Prose(text string) string {
	return code.ReplaceAllString(strings.Join(strings.Fields(text), " "), "`$0`")
}

// Code returns the words as a list of code spans.
func Code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}
