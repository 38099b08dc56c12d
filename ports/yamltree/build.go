package yamltree

import (
	"encoding/base64"
	"strings"

	"gopkg.in/yaml.v3"
)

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

	node := &Node{Kind: Map, Line: n.Line}
	for _, e := range entries {
		if _, taken := lines[e.Key]; e.merged && taken {
			continue
		}
		lines[e.Key] = e.Line
		node.Pairs = append(node.Pairs, e.Pair)
	}
	return node, nil
}
