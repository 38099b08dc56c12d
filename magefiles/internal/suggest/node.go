package suggest

import (
	"slices"

	"github.com/scratchkit/scratchkit/ports/yamltree"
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
