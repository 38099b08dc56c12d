package expand

import (
	"slices"
	"strings"
)

// AllUnknown stands, among the literal names of a template, for all that is not a known variable.
const AllUnknown = "*"

// Template is Word for a file that has dollars of its own. It leaves references to the literal names as they are.
func Template(text string, lookup Lookup, literal []string) (string, error) {
	allUnknown := slices.Contains(literal, AllUnknown)
	isKnown := func(name string) bool {
		_, known := lookup(name)
		return known
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		name := strings.TrimPrefix(rest, "{")
		name = name[:nameLen(name)]
		value, used, err := reference(rest, lookup)
		switch {
		case allUnknown && strings.HasPrefix(rest, "$"):
			value, used = "$$", 1
		case slices.Contains(literal, name), allUnknown && (!isKnown(name) || err != nil):
			value, used = "$", 0
		case err != nil:
			return "", err
		}
		out.WriteString(value)
		text = rest[used:]
	}
}
