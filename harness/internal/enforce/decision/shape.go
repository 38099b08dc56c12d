package decision

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// The placeholders of an argument shape.
const (
	anyWord     = "<any>"
	fixtureWord = FixtureScript
	sourceWord  = "<source>"
	restWord    = "<rest>"
)

// FixtureScript is the first word of a rule for a script that a test writes,
// and the key that pins a rule's arguments in the fixture root.
const FixtureScript = "<fixture>"

// AnyProgram is the first word of a rule for every program that Standard lets tests start.
const AnyProgram = "<program>"

// parseWord splits a word of a shape into its literal start and its placeholder, if any.
func parseWord(word string) (literal, placeholder string) {
	if literal, ok := strings.CutPrefix(word, `\`); ok {
		return literal, ""
	}
	if word == restWord {
		return "", restWord
	}
	for _, p := range []string{anyWord, fixtureWord, sourceWord} {
		if literal, ok := strings.CutSuffix(word, p); ok {
			return literal, p
		}
	}
	return word, ""
}

// literalWord spells an argument so that it matches only itself.
func literalWord(arg string) string {
	if literal, placeholder := parseWord(arg); literal != arg || placeholder != "" || misspelt(arg) {
		return `\` + arg
	}
	return arg
}

// misspelt reports whether a literal word looks like it was meant to hold a placeholder.
func misspelt(word string) bool {
	name, opens := strings.CutPrefix(word, "<")
	name, closes := strings.CutSuffix(name, ">")
	return opens && closes && name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz") == "" ||
		strings.HasPrefix(word, fixtureWord) || strings.HasPrefix(word, sourceWord)
}

// CheckShape reports what is wrong with the words of a rule.
func CheckShape(words []string) error {
	if len(words) == 0 || words[0] == "" {
		return errors.New("the rule names no program")
	}
	for i, word := range words {
		literal, placeholder := parseWord(word)
		switch {
		case i == 0 && word == AnyProgram:
		case i == 0 && placeholder != "" && word != fixtureWord && !strings.Contains(literal, "/"):
			return fmt.Errorf("the first word is %s; it must be a program or %s", word, fixtureWord)
		case placeholder == restWord && i != len(words)-1:
			return fmt.Errorf("%s must be the last word", restWord)
		case placeholder == "" && misspelt(word):
			return fmt.Errorf(`%s is no placeholder; use <any>, <fixture>, <source> or <rest>, `+
				`or \%[1]s for that very text`, word)
		}
	}
	return nil
}

// fit compares arguments with a shape, both without their first word. It
// returns the index of the first that differs, or -1, and the files that
// matched <fixture>. resolve says where an argument leads.
func (p *Policy) fit(shape, args []string, resolve func(string) string) (differs int, fixtures []string) {
	for i, word := range shape {
		literal, placeholder := parseWord(word)
		if placeholder == restWord {
			return -1, fixtures
		}
		if i >= len(args) {
			return i, nil
		}
		value, ok := strings.CutPrefix(args[i], literal)
		switch placeholder {
		case "":
			ok = ok && value == ""
		case fixtureWord:
			ok = ok && pathLike(value) && p.covers(p.Own, resolve(value))
			fixtures = append(fixtures, resolve(value))
		case sourceWord:
			ok = ok && pathLike(value) && p.covers(p.Sources, resolve(value))
		}
		if !ok {
			return i, nil
		}
	}
	if len(args) > len(shape) {
		return len(shape), nil
	}
	return -1, fixtures
}

// pathLike rules out options, which would otherwise pass as files in the working directory.
func pathLike(value string) bool { return value != "" && value[0] != '-' }

// shapeOf returns the narrowest shape that these arguments fit in every run.
func (p *Policy) shapeOf(args []string, resolve func(string) string) []string {
	shape := make([]string, len(args))
	for i, arg := range args {
		shape[i] = literalWord(arg)
		// The fixture root has another name next time.
		at := slices.IndexFunc(p.Own, func(own string) bool { return strings.Contains(arg, own) })
		if at < 0 {
			continue
		}
		start := strings.Index(arg, p.Own[at])
		prefix := arg[:start]
		switch {
		case strings.HasPrefix(prefix, `\`):
			shape[i] = anyWord
		case fspath.WithinAny(resolve(arg[start:]), p.Own):
			shape[i] = prefix + fixtureWord
		default:
			shape[i] = prefix + anyWord
		}
	}
	return shape
}
