//go:build linux

package world

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Snippets returns the fenced blocks of one language in a page of this repository, which must have one.
func Snippets(t testing.TB, page, language string) []string {
	t.Helper()
	blocks := fenced(t, page, language)
	require.NotEmpty(t, blocks, "%s has no %s block", page, language)
	return blocks
}

// Snippet returns the first fenced block of one language in a page that contains text.
func Snippet(t testing.TB, page, language, text string) string {
	t.Helper()
	blocks := fenced(t, page, language)
	at := slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, text) })
	require.NotEqual(t, -1, at, "%s has no %s block with %s", page, language, text)
	return blocks[at]
}

// Pages lists the pages of the manual, relative to this repository.
func Pages(t testing.TB) []string {
	t.Helper()
	pages := []string{"README.md", "CHANGELOG.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(os.DirFS(Repo()), pattern)
		require.NoError(t, err)
		pages = append(pages, found...)
	}
	return pages
}

// AllSnippets maps a name such as config.md-1 to each block of a language in the manual.
func AllSnippets(t testing.TB, language string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, page := range Pages(t) {
		for i, text := range fenced(t, page, language) {
			all[fmt.Sprintf("%s-%d", path.Base(page), i+1)] = text
		}
	}
	require.NotEmpty(t, all)
	return all
}

// fenced also finds the blocks that are indented within a list, and removes that indentation.
func fenced(t testing.TB, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(Repo(page))
	require.NoError(t, err)
	block := regexp.MustCompile("(?ms)^( *)```" + language + "\n(.*?)^ *```$")
	for _, m := range block.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, regexp.MustCompile("(?m)^"+m[1]).ReplaceAllString(m[2], ""))
	}
	return blocks
}

// Record is part of one line of SCRATCH_REPORT.
type Record struct {
	Name, Kind, Guard, Outcome string
	UnguardedSuites            []string
	Paths                      []struct{ Key, Path, In string }
}

// Report sets SCRATCH_REPORT for later commands, and returns a function that reads it.
func (w *World) Report() func() []Record {
	file := w.Write(w.Dir+"/report.jsonl", "")
	w.Env["SCRATCH_REPORT"] = file
	return func() (records []Record) {
		w.t.Helper()
		for line := range strings.Lines(w.Read(file)) {
			var r Record
			require.NoError(w.t, json.Unmarshal([]byte(line), &r))
			records = append(records, r)
		}
		return records
	}
}
