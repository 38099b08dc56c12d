package gostack

import (
	"runtime"
	"slices"
	"strings"
)

// TestName returns t.Name() of the test whose goroutine has these frames, or "".
func (b *Binary) TestName(frames []Frame) string {
	i := slices.IndexFunc(frames, func(f Frame) bool { return f.Func == "testing.tRunner" })
	if i < 0 || i+1 == len(frames) {
		return ""
	}
	// tRunner keeps its first argument, the *testing.T, at the bottom of its caller's frame.
	slot := frames[i+1].sp
	if runtime.GOARCH != "amd64" {
		slot += 8 // past the saved link register
	}
	t, _ := b.mem.Word(slot)
	// The place of the field name depends on the Go version. It is the first string that looks like a test's name.
	const searchedWords, longestName = 48, 4096
	words := readWords(b.mem, t, searchedWords)
	for i := 0; i+1 < len(words); i++ {
		if size := words[i+1]; size > 0 && size <= longestName {
			text := make([]byte, size)
			if b.mem.Read(words[i], text) == nil && strings.HasPrefix(string(text), "Test") {
				return string(text)
			}
		}
	}
	return ""
}
