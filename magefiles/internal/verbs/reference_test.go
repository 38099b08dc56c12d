package verbs

//go:generate go test -run TestTheReferenceMatchesTheTable -update

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/markdown"
)

func verbsReference() string {
	targets := map[string][]string{}
	for _, t := range Targets() {
		targets[t.Verb.Name] = append(targets[t.Verb.Name], t.FullName())
	}
	text := markdown.Header("`scratch`", "mage and Task", "what it does")
	for _, v := range table() {
		text += markdown.Row(markdown.Code(joinWords(v.Name, v.Operand, v.Words)), markdown.Code(targets[v.Name]...),
			markdown.Prose(v.Summary))
	}
	return text
}

func flagsReference() string {
	var flags []Flag
	takers := map[Flag][]string{}
	for _, v := range table() {
		for _, f := range v.Flags {
			if takers[f] == nil {
				flags = append(flags, f)
			}
			takers[f] = append(takers[f], v.Name)
		}
	}
	text := markdown.Header("flag", "verbs", "variable", "effect")
	for _, f := range flags {
		names, variable := []string{f.usage()}, ""
		if f.Short != "" {
			names = append(names, f.Short)
		}
		if f.Variable != "" {
			variable = markdown.Code(f.Variable)
		}
		text += markdown.Row(markdown.Code(names...), markdown.Code(takers[f]...), variable, markdown.Prose(f.Help))
	}
	return text
}

func TestTheReferenceMatchesTheTable(t *testing.T) {
	const page, command = "../../../docs/commands.md", "go generate ./magefiles/internal/verbs"
	markdown.Section(t, page, "verbs", verbsReference(), *update, command)
	markdown.Section(t, page, "flags", flagsReference(), *update, command)
}
