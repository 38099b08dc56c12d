package yamltree

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Width is the column at which lists in brackets are wrapped.
const Width = 120

// Editor changes a file by inserting text, so its comments, anchors, order, indentation and line ends stay.
// A UTF-16 file becomes UTF-8.
// New values are given as YAML text. A path is a list of keys from the top. Every failure is an [*Error].
//
// YAML has more layouts than the editor knows, so the caller must parse the result and check its meaning.
type Editor struct {
	file string
	mark string
	text
	root *yaml.Node // nil for a file without content
}

// NewEditor starts from the content of a file.
func NewEditor(file string, data []byte) (*Editor, error) {
	if _, err := Parse(file, data); err != nil {
		return nil, err
	}
	e := &Editor{file: file}
	if strings.HasPrefix(string(data), byteOrderMark) {
		e.mark = byteOrderMark
	}
	return e, e.load(toUTF8(data), 0)
}

// Bytes returns the edited file.
func (e *Editor) Bytes() []byte { return []byte(e.mark + e.content) }

// load makes content the file's text. line is where it was edited.
func (e *Editor) load(content string, line int) error {
	docs, err := documents(newlines.Replace(content))
	if err != nil || len(docs) > 1 {
		return errorf(e.file, line, "the layout here is not one that can be edited safely")
	}
	e.text, e.root = newText(content), nil
	if len(docs) == 1 {
		e.root = docs[0].Content[0]
	}
	return nil
}

// A splice replaces the text between two offsets. Lines in the new text end in \n.
type splice struct {
	from, to int
	with     string
}

// apply makes splices, which are in the order of the file.
func (e *Editor) apply(splices ...splice) error {
	content := e.content
	for _, s := range slices.Backward(splices) {
		content = content[:s.from] + strings.ReplaceAll(s.with, "\n", e.newline) + content[s.to:]
	}
	return e.load(content, e.lineOf(splices[0].from))
}

// A spot is a value in the file.
type spot struct {
	key, value *yaml.Node // key is nil at the top
	inFlow     bool       // it is inside brackets
	// next is the line of the first key after the value, or 0 if there is none.
	next int
}

// find returns the value at a path, unless a change to it would show elsewhere too.
func (e *Editor) find(path []string) (spot, error) {
	at := spot{value: e.root}
	for depth := 0; ; depth++ {
		name := cmp.Or(strings.Join(path[:depth], "."), "the file")
		if at.value.Kind == yaml.AliasNode {
			return at, errorf(e.file, at.value.Line, "%s is the alias *%s, so a change would reach its other uses",
				name, at.value.Value)
		}
		if alias := aliasOf(at.value, e.root); alias != nil {
			return at, errorf(e.file, at.value.Line, "%s has the anchor &%s, so a change would also reach line %d",
				name, at.value.Anchor, alias.Line)
		}
		if depth == len(path) {
			return at, nil
		}
		parent, line := at.value, at.value.Line
		at.inFlow, at.value = at.inFlow || parent.Style&yaml.FlowStyle != 0, nil
		for i := 0; parent.Kind == yaml.MappingNode && i < len(parent.Content) && at.value == nil; i += 2 {
			key := parent.Content[i]
			if key.ShortTag() == "!!merge" {
				line = key.Line
			} else if cmp.Or(key.Alias, key).Value == path[depth] {
				at.key, at.value = key, parent.Content[i+1]
				if i+2 < len(parent.Content) {
					at.next = parent.Content[i+2].Line
				}
			}
		}
		if at.value == nil {
			return at, errorf(e.file, line, "%s comes through a merge key (<<), so a change would reach its other uses",
				strings.Join(path[:depth+1], "."))
		}
	}
}

// aliasOf returns the first alias of target within n, or nil.
func aliasOf(target, n *yaml.Node) *yaml.Node {
	if n.Alias == target {
		return n
	}
	for i := 0; target.Anchor != "" && i < len(n.Content); i++ {
		if alias := aliasOf(target, n.Content[i]); alias != nil {
			return alias
		}
	}
	return nil
}

// Add adds an entry to the map, or the null, at path. Inside braces it uses flow, such as "a: [b]". Otherwise it uses
// the lines that block returns for an indentation and the file's step of indentation.
func (e *Editor) Add(path []string, flow string, block func(indent, step string) string) error {
	if e.root == nil {
		return e.apply(e.linesAfter(e.lastLine(0, -1), block("", "  ")))
	}
	at, err := e.find(path)
	if err != nil {
		return err
	}
	step, start := e.step(e.root), e.start(at.value)
	isEmpty := isNull(at.value) || strings.HasPrefix(e.content[start:], "{}") && at.value.Kind == yaml.MappingNode
	switch {
	case isEmpty && !at.inFlow && at.key != nil:
		from, to, err := e.extent(at)
		if err != nil {
			return err
		}
		from = len(strings.TrimRight(e.content[:from], " \t"))
		indent := strings.Repeat(" ", at.key.Column-1) + step
		return e.apply(splice{from: from, to: to}, e.linesAfter(e.lineOf(to), block(indent, step)))
	case isNull(at.value):
		return e.Replace(path, "{"+flow+"}")
	case at.value.Kind != yaml.MappingNode:
		return errorf(e.file, at.value.Line, "want a map here")
	case at.value.Style&yaml.FlowStyle != 0:
		return e.addInBrackets(at, flow)
	}
	indent := at.value.Content[0].Column - 1
	return e.apply(e.linesAfter(e.lastLine(at.next, indent), block(strings.Repeat(" ", indent), step)))
}

// Append adds an item to the list at path.
func (e *Editor) Append(path []string, item string) error {
	at, err := e.find(path)
	switch {
	case err != nil:
		return err
	case at.value.Kind != yaml.SequenceNode:
		return errorf(e.file, at.value.Line, "want a list here")
	case at.value.Style&yaml.FlowStyle != 0:
		return e.addInBrackets(at, item)
	}
	indent := e.indent(e.lineOf(e.start(at.value)))
	return e.apply(e.linesAfter(e.lastLine(at.next, indent), strings.Repeat(" ", indent)+"- "+item+"\n"))
}

// Replace puts a value in place of the scalar, or the null, at path.
func (e *Editor) Replace(path []string, value string) error {
	at, err := e.find(path)
	if err != nil {
		return err
	}
	from, to, err := e.extent(at)
	if err != nil {
		return err
	}
	if from == to {
		value = " " + value
	}
	return e.apply(splice{from, to, value})
}

// extent returns the offsets of a scalar or of {}. For a null without text, both are just after the colon.
func (e *Editor) extent(at spot) (from, to int, err error) {
	n := at.value
	if isNull(n) && n.Value == "" {
		keyEnd := e.scalarEnd(at.key)
		if gap := colon().FindString(e.content[max(keyEnd, 0):]); keyEnd >= 0 && gap != "" && n.Anchor == "" {
			return keyEnd + len(gap), keyEnd + len(gap), nil
		}
	} else if n.Kind == yaml.MappingNode && len(n.Content) == 0 {
		return e.start(n), e.start(n) + len("{}"), nil
	} else if end := e.scalarEnd(n); end >= 0 {
		return e.start(n), end, nil
	}
	return 0, 0, errorf(e.file, n.Line, "only a plain or quoted value on one line can be replaced")
}

// addInBrackets adds an item to a flow list or map, in the layout that it has.
func (e *Editor) addInBrackets(at spot, item string) error {
	last, closing := e.brackets(e.start(at.value))
	if closing < 0 {
		return errorf(e.file, at.value.Line, "the end of these brackets cannot be found")
	}
	comma, space, trailing := ",", " ", ""
	switch e.content[last-1] {
	case '[', '{':
		comma, space = "", ""
	case ',':
		comma, trailing = "", ","
	}
	line, first := e.lineOf(last), at.value.Line
	if at.key != nil {
		first = at.key.Line
	}
	indent := strings.Repeat(" ", max(e.indent(line), e.indent(first)))
	if line == first {
		indent += e.step(e.root)
	}
	if e.lineOf(closing) > line {
		// The item gets a line of its own, so that a comment stays with the item before it.
		return e.apply(splice{last, last, comma}, e.linesAfter(e.lineOf(closing)-1, indent+item+trailing+"\n"))
	}
	if comma != "" && utf8.RuneCountInString(e.content[e.starts[line-1]:closing]+", "+item+"],") > Width {
		space = "\n" + indent
	}
	return e.apply(splice{last, last, comma + space + item})
}

// step returns by how much the file indents a map inside a map.
func (e *Editor) step(n *yaml.Node) string {
	for i := 1; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if inner := n.Content[i]; inner.Kind == yaml.MappingNode && inner.Style&yaml.FlowStyle == 0 {
			return strings.Repeat(" ", max(1, inner.Content[0].Column-n.Content[i-1].Column))
		}
	}
	return "  "
}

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
