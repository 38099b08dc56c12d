package suggest

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// A node is a string, a list or a map. One that is none of them is not written.
type node struct {
	key      string
	text     *string
	items    []*node
	children []*node
	// blank is the text for a null, [] or {} that the file has.
	blank string
	// added marks a string that the file does not have.
	added bool
}

// at finds or makes the node at a path.
func (n *node) at(path ...string) *node {
	for _, key := range path {
		i := slices.IndexFunc(n.children, func(c *node) bool { return c.key == key })
		if i < 0 {
			i = len(n.children)
			n.children = append(n.children, &node{key: key})
		}
		n = n.children[i]
	}
	return n
}

func (n *node) copy(from *yamltree.Node) *node {
	if from == nil {
		return n
	}
	switch from.Kind {
	case yamltree.Scalar:
		n.text = &from.Value
	case yamltree.Null:
		// As a word of a command, ~ and null mean what was typed.
		if n.blank = from.Value; n.blank == "" {
			n.blank = "null"
		}
	case yamltree.List:
		n.blank = "[]"
		for _, item := range from.Items {
			if item.Kind == yamltree.Null {
				item = &yamltree.Node{Kind: yamltree.Scalar, Value: item.Value}
			}
			n.items = append(n.items, new(node).copy(item))
		}
	case yamltree.Map:
		n.blank = "{}"
		for _, pair := range from.Pairs {
			n.at(pair.Key).copy(pair.Value)
		}
	}
	return n
}

func (n *node) empty() bool {
	return n.text == nil && len(n.items) == 0 &&
		!slices.ContainsFunc(n.children, func(c *node) bool { return !c.empty() })
}

func (n *node) set(text string) {
	if n.text == nil || *n.text != text {
		n.text, n.added = &text, true
	}
}

// strings returns the items of a list. A single string counts as a list of one.
func (n *node) strings() []string {
	if n.text != nil {
		return []string{*n.text}
	}
	var list []string
	for _, item := range n.items {
		list = append(list, item.strings()...)
	}
	return list
}

// add appends the values to the list under key, unless they are already in it.
func (n *node) add(key string, values ...string) {
	for _, value := range values {
		list := n.at(key)
		if slices.Contains(list.strings(), value) {
			continue
		}
		if list.text != nil {
			list.items, list.text = []*node{{text: list.text}}, nil
		}
		list.items = append(list.items, &node{text: &value, added: true})
	}
}

// changed reports whether a fix has added something to the node.
func (n *node) changed() bool {
	return n.added || slices.ContainsFunc(n.items, (*node).changed) || slices.ContainsFunc(n.children, (*node).changed)
}

// additions returns a copy with only what the fixes have added.
func (n *node) additions() *node {
	only := &node{key: n.key, text: n.text, added: n.added}
	for _, item := range n.items {
		if item.added {
			only.items = append(only.items, item)
		}
	}
	for _, c := range n.children {
		if c.changed() {
			only.children = append(only.children, c.additions())
		}
	}
	return only
}

// meaning returns the value as strings, slices and maps, to be compared. It is nil for a node that is not written.
func (n *node) meaning() any {
	if n.text != nil {
		return *n.text
	}
	var items []any
	for _, item := range n.items {
		items = append(items, item.meaning())
	}
	entries := map[string]any{}
	for _, c := range n.children {
		if value := c.meaning(); value != nil {
			entries[c.key] = value
		}
	}
	if len(items)+len(entries) == 0 && n.blank == "" {
		return nil
	}
	return []any{items, entries}
}

// layout says how a block is written.
type layout struct {
	// step is the indentation that each level adds.
	step string
	// mark ends each line that is new or changed.
	mark string
}

// block formats a map, one key a line. path leads to it.
func (n *node) block(l layout, path []string, indent string) string {
	var b strings.Builder
	for _, c := range n.children {
		b.WriteString(c.blockEntry(l, path, indent))
	}
	return b.String()
}

// blockEntry formats a key and its value. parent leads to the map that holds them.
func (n *node) blockEntry(l layout, parent []string, indent string) string {
	label, mark := indent+n.label("\n"+indent), ""
	if n.changed() {
		mark = l.mark
	}
	isRule := len(parent) > 1 && len(parent)%2 == 0 && parent[0] == "test" && parent[len(parent)-1] == "programs"
	switch inner := n.block(l, append(slices.Clip(parent), n.key), indent+l.step); {
	case inner != "" && !isRule:
		return label + "\n" + inner
	case n.text != nil && !n.added && readsBackUnquoted(*n.text):
		return label + " " + *n.text + "\n"
	case n.flow() == "":
		return ""
	}
	return wrap(label, n.pieces(), indent+l.step, yamltree.Width-len(mark)) + mark + "\n"
}

// wrap puts pieces after start, and begins a new line before one that would pass width.
func wrap(start string, pieces []string, indent string, width int) string {
	var done strings.Builder
	line := start
	for i, piece := range pieces {
		if i > 0 && utf8.RuneCountInString(line+" "+piece) > width {
			done.WriteString(line + "\n")
			line = indent + piece
		} else {
			line += " " + piece
		}
	}
	return done.String() + line
}

// flow formats a value on one line.
func (n *node) flow() string { return strings.Join(n.pieces(), " ") }

func (n *node) flowEntry() string { return n.label(" ") + " " + n.flow() }

// pieces formats a value in flow style, split where a line may break.
func (n *node) pieces() (pieces []string) {
	if n.text != nil {
		return []string{scalar(*n.text)}
	}
	brackets := "[]"
	for _, c := range slices.Concat(n.items, n.children) {
		inner := c.pieces()
		if len(inner) == 0 {
			continue
		}
		if len(n.items) == 0 {
			brackets, inner[0] = "{}", c.label(" ")+" "+inner[0]
		}
		if len(pieces) > 0 {
			pieces[len(pieces)-1] += ","
		}
		pieces = append(pieces, inner...)
	}
	if len(pieces) == 0 {
		return strings.Fields(n.blank)
	}
	pieces[0] = brackets[:1] + pieces[0]
	pieces[len(pieces)-1] += brackets[1:]
	return pieces
}

// readsBackUnquoted reports whether a value of the file can be shown as it was likely
// typed, without quotes.
func readsBackUnquoted(text string) bool {
	if !utf8.ValidString(text) ||
		strings.ContainsFunc(text, func(r rune) bool { return r == '#' || !strconv.IsPrint(r) }) {
		return false
	}
	tree, err := yamltree.Parse("", []byte("k: "+text))
	back := find(tree, []string{"k"})
	return err == nil && back != nil && back.Kind == yamltree.Scalar && back.Value == text
}

// label is the key and its colon. YAML wants a key of over 1024 characters
// marked with a question mark, and then sep before the colon.
func (n *node) label(sep string) string {
	key := scalar(n.key)
	if len(key) > 1000 {
		return "? " + key + sep + ":"
	}
	return key + ":"
}

// scalar formats any bytes on one line of printable text.
func scalar(s string) string {
	switch {
	case !utf8.ValidString(s):
		return `!!binary "` + base64.StdEncoding.EncodeToString([]byte(s)) + `"`
	case plain(strings.TrimSuffix(s, " <rest>")), s == "<fixture> <rest>", s == "<program> <rest>":
		return s
	}
	// Go's escapes are all YAML's too. GitHub's runner obeys ##[ anywhere in a line.
	return strings.ReplaceAll(strconv.Quote(s), "##[", `##\x5b`)
}

// plain reports whether every YAML reader takes s, unquoted, for that string.
func plain(s string) bool {
	switch strings.ToLower(s) {
	case "", "~", "-", "=", "---", "...",
		"null", "true", "false", "yes", "no", "on", "off", "y", "n", ".inf", "-.inf", ".nan":
		return false
	}
	if digits := strings.TrimLeft(s, "-."); digits != "" && digits[0] >= '0' && digits[0] <= '9' {
		return false
	}
	return strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./~=-") == ""
}
