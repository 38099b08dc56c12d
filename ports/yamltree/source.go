package yamltree

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/ports/internal/lazy"
)

// source holds the lines of a file. It recovers what the library's tree leaves out.
type source [][]rune

var (
	lineBreak  = lazy.Regexp("[\n\u0085\u2028\u2029]")
	loneTag    = lazy.Regexp(`^(&\S+\s+)?!(\s|$)`)
	properties = lazy.Regexp(`^([&!]\S*\s*)*`)
	word       = lazy.Regexp(`\S+`)
)

func newSource(text string) source {
	var s source
	for _, line := range lineBreak().Split(text, -1) {
		s = append(s, []rune(line))
	}
	return s
}

// from returns the rest of the line on which a node starts.
func (s source) from(n *yaml.Node) []rune {
	if n.Line < 1 || n.Line > len(s) {
		return nil
	}
	line := s[n.Line-1]
	return line[min(n.Column-1, len(line)):]
}

// tag returns [Node.Tag].
func (s source) tag(n *yaml.Node) string {
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		return n.Tag
	}
	// The library does not record a lone !.
	if text := s.from(n); len(text) > 0 && (text[0] == '!' || text[0] == '&') && loneTag().MatchString(string(text)) {
		return "!"
	}
	return ""
}

// folds returns [Node.Folds]. It counts words, because quotes and escapes change their text but rarely their number.
func (s source) folds(n *yaml.Node) []int {
	words := word().FindAllStringIndex(n.Value, -1)
	if len(words) < 2 || n.Style&yaml.LiteralStyle != 0 {
		return nil
	}
	seen := 0
	if n.Style&yaml.FoldedStyle == 0 {
		// A line holds no more of the value than this, even with every character escaped.
		first := s.from(n)
		first = first[:min(len(first), 10*len(n.Value)+100)]
		seen = countWords(strings.TrimLeft(properties().ReplaceAllString(string(first), ""), `"'`))
	}
	var folds []int
	for i := n.Line; i < len(s) && seen < len(words); i++ {
		count := countWords(string(s[i]))
		if count > 0 && seen > 0 && n.Value[words[seen][0]-1] == ' ' &&
			!strings.Contains(n.Value[words[seen-1][1]:words[seen][0]], "\n") {
			folds = append(folds, words[seen][0])
		}
		seen += count
	}
	return folds
}

func countWords(text string) int { return len(word().FindAllStringIndex(text, -1)) }
