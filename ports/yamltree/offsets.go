package yamltree

import (
	"cmp"
	"sort"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/ports/internal/lazy"
)

// text finds the byte offsets of a file's values. The library gives only the line and column at which each starts.
type text struct {
	content string
	// starts holds the offset of each line.
	starts  []int
	newline string
}

var (
	anyLineBreak = lazy.Regexp("\r\n|[\r\n\u0085\u2028\u2029]")
	lineEnd      = lazy.Regexp("\r\n?|\n")
	// beforeValue matches anchors and tags, with the space and the comments after them.
	beforeValue = lazy.Regexp(`^([&!][^\s,\[\]{}]*(\s|#[^\r\n]*)*)*`)
	quotedValue = lazy.Regexp(`^(?s)("([^"\\]|\\.)*"|'([^']|'')*')`)
	colon       = lazy.Regexp(`^[ \t]*:`)
	endMarker   = lazy.Regexp(`^(\.\.\.|---)(\s|$)`)
	// flowToken matches a comment, a quoted value, a property, a plain value or one other character.
	flowToken = lazy.Regexp(`^(?s)(#[^\r\n]*|"([^"\\]|\\.)*"|'([^']|'')*'|[&!][^\s,\[\]{}]*|` +
		`[^\s,\[\]{}:]([^\s,\[\]{}:]|:+[^\s,\[\]{}:]|[ \t]+[^\s,\[\]{}:#])*|.)`)
)

func newText(content string) text {
	t := text{content: content, starts: []int{0}, newline: cmp.Or(lineEnd().FindString(content), "\n")}
	for _, found := range anyLineBreak().FindAllStringIndex(content, -1) {
		t.starts = append(t.starts, found[1])
	}
	return t
}

// lineOf returns the line, counted from 1, that holds an offset.
func (t text) lineOf(offset int) int { return sort.SearchInts(t.starts, offset+1) }

// end returns the offset after a line and its line break.
func (t text) end(line int) int {
	if line >= len(t.starts) {
		return len(t.content)
	}
	return t.starts[line]
}

func (t text) line(line int) string { return t.content[t.starts[line-1]:t.end(line)] }

func (t text) indent(line int) int {
	return len(t.line(line)) - len(strings.TrimLeft(t.line(line), " "))
}

// start returns the offset of a value, after its anchor and tag.
func (t text) start(n *yaml.Node) int {
	offset := t.starts[min(n.Line, len(t.starts))-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(t.content[offset:])
		offset += size
	}
	return offset + len(beforeValue().FindString(t.content[offset:]))
}

// scalarEnd returns the offset after a scalar. It is -1 for a block scalar, and for a plain one on several lines.
func (t text) scalarEnd(n *yaml.Node) int {
	start := t.start(n)
	switch {
	case n.Kind != yaml.ScalarNode, n.Style&(yaml.LiteralStyle|yaml.FoldedStyle|yaml.TaggedStyle) != 0:
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return start + len(quotedValue().FindString(t.content[start:]))
	case strings.HasPrefix(t.content[start:], n.Value):
		return start + len(n.Value)
	}
	return -1
}

// brackets takes the offset of an opening bracket. It returns the offset of the closing one, or -1, and the offset
// after the last token before that.
func (t text) brackets(open int) (last, closing int) {
	depth := 0
	for at := open; at < len(t.content); {
		token := flowToken().FindString(t.content[at:])
		switch token {
		case "[", "{":
			depth++
		case "]", "}":
			if depth--; depth == 0 {
				return last, at
			}
		}
		at += len(token)
		if token[0] != '#' && strings.TrimSpace(token) != "" {
			last = at
		}
	}
	return 0, -1
}

// lastLine returns the last line of a block whose entries have the given indentation, and which ends before the line
// next, or with the document if that is 0. Comments that are indented less belong to what follows.
func (t text) lastLine(next, indent int) int {
	last := next - 1
	if next == 0 {
		last = len(t.starts)
	}
	for ; last > 0; last-- {
		line := strings.TrimSpace(t.line(last))
		follows := strings.HasPrefix(line, "#") && t.indent(last) < indent
		// With a negative indent the document is empty, and a --- is its start.
		ends := endMarker().MatchString(t.line(last)) && (indent >= 0 || line[0] == '.')
		if line != "" && !follows && !ends {
			break
		}
	}
	return last
}

// linesAfter inserts whole lines after a line.
func (t text) linesAfter(line int, lines string) splice {
	at := t.end(line)
	if at > 0 && at != t.starts[min(line, len(t.starts)-1)] {
		lines = "\n" + lines // the file's last line has no line break
	}
	return splice{at, at, lines}
}
