package expand

import (
	"slices"
	"strings"
)

// AllUnknown stands, among the literal names of a template, for all that is not a known variable.
const AllUnknown = "*"

// Template is Word for a file that has dollars of its own. It leaves references to the literal names as they are.
func Template(text string, lookup Lookup, literal []string) (string, error) {
	if len(literal) == 0 {
		return Word(text, lookup)
	}
	allUnknown := slices.Contains(literal, AllUnknown)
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
		_, isKnown := lookup(name)
		switch {
		case allUnknown && strings.HasPrefix(rest, "$"):
			value, used = "$$", 1
		case slices.Contains(literal, name), allUnknown && (!isKnown || err != nil):
			value, used = "$", 0
		case err != nil:
			return "", err
		}
		out.WriteString(value)
		text = rest[used:]
	}
}
