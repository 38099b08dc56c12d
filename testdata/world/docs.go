//go:build linux

package world

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Snippets returns the fenced blocks of one language in a page of this repository.
func Snippets(t testing.TB, page, language string) []string {
	t.Helper()
	text, err := os.ReadFile(Repo(page))
	require.NoError(t, err)
	var blocks []string
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(m[1]))
	}
	require.NotEmpty(t, blocks, "%s has no %s block", page, language)
	return blocks
}

// Record is part of one line of SCRATCH_REPORT.
type Record struct {
	Name, Kind, Guard, Outcome string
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
