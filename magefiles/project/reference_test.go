package project

import (
	"strings"
	"testing"

	"github.com/scratchkit/scratchkit/testdata/markdown"
)

// A reference turns the table of keys into Markdown, with one section for each map of keys.
type reference struct {
	text strings.Builder
	// firstIn has the title of the section that describes a key. Later sections with the same key only link to it.
	firstIn map[[2]string]string
}

// add writes the section of the keys at a path, and then the sections of the maps below it.
func (r *reference) add(title, path string, keys []key) {
	var rows string
	var own []key
	var earlier []string
	shared := map[string][]string{}
	for _, k := range keys {
		id := [2]string{k.name, k.doc}
		if first := r.firstIn[id]; first != "" {
			if shared[first] == nil {
				earlier = append(earlier, first)
			}
			shared[first] = append(shared[first], k.name)
			continue
		}
		r.firstIn[id] = title
		own = append(own, k)
		rows += markdown.Row(markdown.Code(k.name), describe(k.shape), markdown.Prose(k.doc))
	}
	r.text.WriteString("### " + title + "\n\n")
	if rows != "" {
		r.text.WriteString(markdown.Header("key", "value", "meaning") + rows + "\n")
	}
	for _, first := range earlier {
		r.text.WriteString("As in " + first + ": " + markdown.Code(shared[first]...) + ".\n\n")
	}
	for _, k := range own {
		if below, inner := keysBelow(path+k.name, k.shape); inner != nil {
			r.add(markdown.Code(below), below+".", inner)
		}
	}
}

// keysBelow returns the keys of the map that a shape reads, if it reads one, and the path of that map.
func keysBelow(path string, s shape) (string, []key) {
	switch {
	case s.entry != nil:
		return keysBelow(path+".NAME", s.entry())
	case s.either != nil:
		return keysBelow(path, s.either[1])
	}
	return path, s.keys
}

// describe says what a shape reads.
func describe(s shape) string {
	switch s.form {
	case "choice":
		return markdown.Code(s.choices...)
	case "either":
		return describe(s.either[0]) + " or " + describe(s.either[1])
	case "texts":
		return "list"
	case "object", "named", "textMap":
		return "map"
	}
	return s.form
}

func TestTheReferenceIsMadeFromTheLoadersKeys(t *testing.T) {
	r := reference{firstIn: map[[2]string]string{}}
	r.add("Top level", "", fileShape(new(Project)).keys)
	markdown.Section(t, "../../docs/config.md", "keys", r.text.String(), *update,
		"go test ./magefiles/project -update")
}
