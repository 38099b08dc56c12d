package suggest

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/scratchkit/scratchkit/ports/yamltree"
)

// additions formats the added parts of a map on one line, without its braces.
func (n *node) additions() string {
	var pairs []string
	for _, c := range n.children {
		var value string
		added := slices.DeleteFunc(slices.Clone(c.items), func(item *node) bool { return !item.added })
		switch inner := c.additions(); {
		case inner != "":
			value = "{" + inner + "}"
		case len(added) > 0:
			value = (&node{items: added}).value()
		case c.added && c.text != nil:
			value = c.value()
		default:
			continue
		}
		pairs = append(pairs, c.label(" ")+" "+value)
	}
	return strings.Join(pairs, ", ")
}

// block formats the whole of a map, one key a line.
func (n *node) block(indent string) string {
	var b strings.Builder
	for _, c := range n.children {
		label := indent + c.label("\n"+indent)
		switch inner := c.block(indent + "  "); {
		case inner != "":
			b.WriteString(label + "\n" + inner)
		case c.text != nil && !c.added && readsBackUnquoted(*c.text):
			b.WriteString(label + " " + *c.text + "\n")
		case c.added || slices.ContainsFunc(c.items, func(item *node) bool { return item.added }):
			b.WriteString(label + " " + c.value() + "  # new\n")
		case c.value() != "":
			b.WriteString(label + " " + c.value() + "\n")
		}
	}
	return b.String()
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

func (n *node) value() string {
	if n.text != nil {
		return scalar(*n.text)
	}
	if len(n.items) == 0 {
		return n.blank
	}
	values := make([]string, len(n.items))
	for i, item := range n.items {
		values[i] = item.value()
	}
	return "[" + strings.Join(values, ", ") + "]"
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
	case plain(s):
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
