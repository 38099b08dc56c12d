package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	maxNote   = 1 << 20
	maxTopics = 3
)

// Short words are mostly grammar.
var word = regexp.MustCompile(`\pL{5,}`)

type file struct {
	Path   string   `json:"path"`
	Bytes  int64    `json:"bytes"`
	Topics []string `json:"topics"`
}

func (s *store) files(m models) ([]file, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	files := []file{}
	err := walk(s.vault, func(name string, info fs.FileInfo) error {
		if info.IsDir() {
			return nil
		}
		f := file{Path: name, Bytes: info.Size(), Topics: []string{}}
		if path.Ext(name) == ".md" && info.Size() <= maxNote {
			note, err := s.vault.ReadFile(name)
			if err != nil {
				return err
			}
			f.Topics = append(f.Topics, topics(m.counts(note))...)
		}
		files = append(files, f)
		return nil
	})
	return files, err
}

// topics returns the words that a note repeats most.
func topics(counts map[string]int) []string {
	maps.DeleteFunc(counts, func(_ string, n int) bool { return n < 2 })
	words := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(a, b))
	})
	return words[:min(len(words), maxTopics)]
}

// models caches each note's word counts under the digest of its content. That
// makes the folder safe to share between servers, and to clear at any time.
type models struct{ dir string }

func (m models) counts(note []byte) map[string]int {
	cached := filepath.Join(m.dir, fmt.Sprintf("%x.json", sha256.Sum256(note)))
	var counts map[string]int
	if data, err := os.ReadFile(cached); err == nil && json.Unmarshal(data, &counts) == nil {
		return counts
	}
	counts = map[string]int{}
	for _, w := range word.FindAllString(strings.ToLower(string(note)), -1) {
		counts[w]++
	}
	if err := writeAtomically(cached,
		func(w io.Writer) error { return json.NewEncoder(w).Encode(counts) }); err != nil {
		log.Printf("cache word counts: %v", err)
	}
	return counts
}
