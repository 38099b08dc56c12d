// Package expand parses command strings, and replaces variables in the words of a spec.
//
// It may import only the helpers in the module's top-level internal directory.
package expand

import (
	"fmt"
	"slices"
	"strings"
)

// Lookup returns the value of a variable, and whether it is set.
type Lookup func(name string) (value string, ok bool)

// AnyName is a Lookup that gives every name an empty value. It serves to check syntax before values are known.
func AnyName(string) (string, bool) { return "", true }

// UnknownError is a variable that has no value. Advice says how to give it one.
type UnknownError struct{ Name, Advice string }

func (e *UnknownError) Error() string {
	return fmt.Sprintf("unknown variable $%s; %s, give it a default with ${%[1]s:-...}, or write $$ for a dollar "+
		`(\$ in a command string)`, e.Name, e.Advice)
}

// Word expands $NAME, ${NAME}, ${NAME:-default} and $$. A value is never
// expanded again, and a dollar before anything else stays as it is.
func Word(word string, lookup Lookup) (string, error) { return Template(word, lookup, nil) }

// Words expands each word.
func Words(words []string, lookup Lookup) ([]string, error) {
	out := make([]string, len(words))
	for i, word := range words {
		var err error
		if out[i], err = Word(word, lookup); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Quote escapes text so that Word returns it unchanged.
func Quote(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// IsName reports whether text can name a variable.
func IsName(text string) bool { return text != "" && nameLen(text) == len(text) }

// reference reads what follows a dollar.
func reference(text string, lookup Lookup) (value string, used int, err error) {
	if strings.HasPrefix(text, "$") {
		return "$", 1, nil
	}
	if !strings.HasPrefix(text, "{") {
		if used = nameLen(text); used == 0 {
			return "$", 0, nil
		}
		value, err = variable(text[:used], lookup)
		return value, used, err
	}
	end := closingBrace(text)
	if end < 0 {
		return "", 0, fmt.Errorf("%.40q has no closing brace, or nests too deep; write $$ for a dollar", "$"+text)
	}
	name, fallback, hasFallback := strings.Cut(text[1:end], ":-")
	if !IsName(name) {
		return "", 0, fmt.Errorf("%.40q is neither ${NAME} nor ${NAME:-default}; write $$ for a dollar",
			"$"+text[:end+1])
	}
	value, err = variable(name, lookup)
	if hasFallback && value == "" {
		value, err = Word(fallback, lookup)
	}
	return value, end + 1, err
}

func variable(name string, lookup Lookup) (string, error) {
	value, ok := lookup(name)
	if !ok {
		advice := "set it in env, list it in pass"
		if strings.HasSuffix(name, "_DSN") {
			advice = "list its app in needs, " + advice
		}
		return "", &UnknownError{Name: name, Advice: advice}
	}
	return value, nil
}

func closingBrace(text string) int {
	const maxDepth = 16
	depth := 0
	for i := 0; i < len(text) && depth <= maxDepth; i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}

func nameLen(text string) int {
	for i := range len(text) {
		c := text[i]
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return i
		}
	}
	return len(text)
}

// AllUnknown is a literal name of a template that stands for every reference that is not to a known variable.
const AllUnknown = "*"

// Template is like Word, for a file that has dollar signs of its own. It leaves references to the literal names as they
// are.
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
