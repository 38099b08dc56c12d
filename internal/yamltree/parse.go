package yamltree

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Parse parses data, which came from file. A file without content gives a
// [Null] node. Every failure is an [*Error].
func Parse(file string, data []byte) (*Node, error) {
	if len(data) > maxFileSize {
		return nil, tooLarge(file)
	}
	text := Text(data)
	docs, err := documents(text)
	switch {
	case err != nil:
		return nil, syntaxError(file, text, err)
	case len(docs) == 0:
		return &Node{Line: 1}, nil
	case len(docs) > 1:
		return nil, errorf(file, docs[1].Line,
			"a second document starts here and would be ignored; remove the --- line")
	}
	b := builder{file: file, source: newSource(text), open: map[*yaml.Node]bool{}}
	return b.build(docs[0].Content[0], 0)
}

// Text returns the content of a file as UTF-8, with no byte order mark and with \n for each line end.
func Text(data []byte) string { return newlines.Replace(toUTF8(data)) }

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

const byteOrderMark = "\uFEFF"

// toUTF8 returns the text of a file without its byte order mark. yaml.v3 reads UTF-16 by itself, but it does not hand
// out the text, which [source], [faultyLine] and the [Editor] need.
func toUTF8(data []byte) string {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(data) >= 2 && len(data)%2 == 0 && order.Uint16(data) == 0xFEFF {
			units := make([]uint16, len(data)/2)
			_, _ = binary.Decode(data, order, units) // the sizes match
			return string(utf16.Decode(units[1:]))
		}
	}
	return strings.TrimPrefix(string(data), byteOrderMark)
}

// documents returns the documents that have content.
func documents(text string) ([]*yaml.Node, error) {
	var docs []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		doc := new(yaml.Node)
		err := decoder.Decode(doc)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && !isNull(doc.Content[0]) {
			docs = append(docs, doc)
		}
	}
}

var (
	libraryPrefix  = lazy.Regexp(`^yaml: (line \d+: )?`)
	misplacedSpace = lazy.Regexp(`^[ -]*([\w.-]+:)?\x{A0}`)
)

// advice turns the library's most common errors into a remedy.
var advice = map[string]string{
	"control characters are not allowed":                    "remove them, or save the file as UTF-8",
	"did not find expected key":                             "check this line's indentation and quotes",
	"did not find expected '-' indicator":                   "check this line's indentation",
	"mapping values are not allowed in this context":        `check the indentation, or quote a value that holds ": "`,
	"could not find expected ':'":                           "a key needs a colon and a space after it",
	"found unexpected end of stream":                        "a quote is never closed",
	"found character that cannot start any token":           "quote a value that starts with @, % or `",
	"found unknown escape character":                        "use single quotes around a backslash",
	"did not find expected hexdecimal number":               "use single quotes around a backslash",
	"did not find expected alphabetic or numeric character": "quote a value that starts with * or &",
}

func syntaxError(file, text string, err error) error {
	lines := slices.Collect(strings.Lines(text))
	if i := slices.IndexFunc(lines, func(s string) bool { return !utf8.ValidString(s) }); i >= 0 {
		return errorf(file, i+1, "this line is not valid UTF-8; save the file as UTF-8")
	}
	index := faultyLine(lines)
	line := lines[index]
	if indent := line[:len(line)-len(strings.TrimLeft(line, " \t-"))]; strings.Contains(indent, "\t") {
		return errorf(file, index+1, "a tab indents this line; YAML allows only spaces there")
	}
	// Text from a web page has these. One in the indentation or after a colon makes the library fail on a later line.
	if i := slices.IndexFunc(lines[:index+1], misplacedSpace().MatchString); i >= 0 {
		return errorf(file, i+1, "this line has a no-break space (U+00A0); type a plain space in its place")
	}
	msg := libraryPrefix().ReplaceAllString(err.Error(), "")
	if hint := advice[msg]; hint != "" {
		msg += "; " + hint
	}
	return errorf(file, index+1, "%s", msg)
}

// faultyLine finds the shortest run of lines that fails as the whole text does.
// The library's own number is the start of the enclosing block, off by one, or
// missing, depending on the error.
func faultyLine(lines []string) int {
	failure := func(count int) string {
		// The blank line keeps the number in the message from varying with count:
		// for a block on the first line, the library reports where it gave up.
		if _, err := documents("\n" + strings.Join(lines[:count], "")); err != nil {
			return err.Error()
		}
		return ""
	}
	whole := failure(len(lines))
	return sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
}

// builder copies the library's tree, expanding aliases within the limits.
type builder struct {
	file         string
	source       source
	values, text int
	// open holds the anchors being expanded, to catch one that contains itself.
	open map[*yaml.Node]bool
	// aliasLine is the outermost alias being expanded: the line to report when a limit is passed.
	aliasLine int
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (b *builder) build(n *yaml.Node, depth int) (*Node, error) {
	if err := b.checkLimits(n, depth); err != nil {
		return nil, err
	}
	switch n.Kind {
	case yaml.AliasNode:
		return b.alias(n, depth)
	case yaml.MappingNode:
		return b.mapping(n, depth)
	case yaml.SequenceNode:
		list := &Node{Kind: List, Line: n.Line, Tag: b.source.tag(n)}
		for _, child := range n.Content {
			item, err := b.build(child, depth+1)
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, item)
		}
		return list, nil
	}
	return b.scalar(n)
}

func (b *builder) checkLimits(n *yaml.Node, depth int) error {
	b.values++
	b.text += len(n.Value)
	line := n.Line
	if len(b.open) > 0 {
		line = b.aliasLine
	}
	switch {
	case depth > maxDepth:
		return errorf(b.file, line, "values are nested deeper than the limit of %d", maxDepth)
	case b.values > maxValues:
		return errorf(b.file, line, "with aliases expanded, the file passes the limit of %d values", maxValues)
	case b.text > maxText:
		return errorf(b.file, line, "with aliases expanded, the file passes the limit of %d MiB of text", maxText>>20)
	}
	return nil
}

func (b *builder) alias(n *yaml.Node, depth int) (*Node, error) {
	if b.open[n.Alias] {
		return nil, errorf(b.file, n.Line, "alias *%s is inside the value that it refers to", n.Value)
	}
	if len(b.open) == 0 {
		b.aliasLine = n.Line
	}
	b.open[n.Alias] = true
	defer delete(b.open, n.Alias)
	node, err := b.build(n.Alias, depth)
	if err != nil {
		return nil, err
	}
	node.Line = n.Line
	return node, nil
}

func (b *builder) scalar(n *yaml.Node) (*Node, error) {
	node := &Node{Kind: Scalar, Value: n.Value, Line: n.Line, Tag: b.source.tag(n), Folds: b.source.folds(n)}
	switch n.ShortTag() {
	case "!!null":
		node.Kind = Null
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(n.Value), ""))
		if err != nil {
			return nil, errorf(b.file, n.Line, "this !!binary value is not base64")
		}
		node.Value, node.Folds = string(data), nil
	}
	return node, nil
}

// mapping puts merged pairs at the position of their <<. A key that is written out
// wins over a merged one, and an earlier merged map over a later one.
func (b *builder) mapping(n *yaml.Node, depth int) (*Node, error) {
	type entry struct {
		Pair
		merged bool
	}
	var entries []entry
	lines := map[string]int{}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, err := b.build(n.Content[i], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Kind == List || key.Kind == Map {
			return nil, errorf(b.file, key.Line, "a key must be plain text; quote anything that starts with { or [")
		}
		value, err := b.build(n.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if n.Content[i].ShortTag() == "!!merge" {
			sources := []*Node{value}
			if value.Kind == List {
				sources = value.Items
			}
			for _, source := range sources {
				if source.Kind != Map {
					return nil, errorf(b.file, key.Line, "<< merges only a map or a list of maps")
				}
				for _, pair := range source.Pairs {
					entries = append(entries, entry{pair, true})
				}
			}
			continue
		}
		if first, ok := lines[key.Value]; ok {
			return nil, errorf(b.file, key.Line, "duplicate key %q, first given on line %d; keep one", key.Value, first)
		}
		lines[key.Value] = key.Line
		entries = append(entries, entry{Pair: Pair{Key: key.Value, Line: key.Line, Value: value}})
	}

	node := &Node{Kind: Map, Line: n.Line, Tag: b.source.tag(n)}
	for _, e := range entries {
		if _, taken := lines[e.Key]; e.merged && taken {
			continue
		}
		lines[e.Key] = e.Line
		node.Pairs = append(node.Pairs, e.Pair)
	}
	return node, nil
}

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
