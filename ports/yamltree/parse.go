package yamltree

import (
	"errors"
	"io"
	"slices"
	"sort"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/ports/internal/lazy"
)

// Parse parses data, which came from file. A file without content gives a
// [Null] node. Every failure is an [*Error].
func Parse(file string, data []byte) (*Node, error) {
	if len(data) > maxFileSize {
		return nil, errorf(file, 0, "is larger than the limit of %d MiB", maxFileSize>>20)
	}
	text, err := decodeText(file, data)
	if err != nil {
		return nil, err
	}
	docs, err := documents(text)
	switch {
	case err != nil:
		return nil, syntaxError(file, text, err)
	case len(docs) == 0:
		return &Node{Line: 1}, nil
	case len(docs) > 1:
		return nil, errorf(file, docs[1].Line,
			"a second document starts here and would be ignored; remove the --- line")
	}
	b := builder{file: file, source: newSource(text), open: map[*yaml.Node]bool{}}
	return b.build(docs[0].Content[0], 0)
}

// documents returns the documents that have content.
func documents(text string) ([]*yaml.Node, error) {
	var docs []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		doc := new(yaml.Node)
		err := decoder.Decode(doc)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && !isNull(doc.Content[0]) {
			docs = append(docs, doc)
		}
	}
}

var libraryPrefix = lazy.Regexp(`^yaml: (line \d+: )?`)

// advice turns the library's most common errors into a remedy.
var advice = map[string]string{
	"did not find expected key":                             "check this line's indentation and quotes",
	"did not find expected '-' indicator":                   "check this line's indentation",
	"mapping values are not allowed in this context":        `check the indentation, or quote a value that holds ": "`,
	"could not find expected ':'":                           "a key needs a colon and a space after it",
	"found unexpected end of stream":                        "a quote is never closed",
	"found character that cannot start any token":           "quote a value that starts with @, % or `",
	"found unknown escape character":                        "use single quotes around a backslash",
	"did not find expected hexdecimal number":               "use single quotes around a backslash",
	"did not find expected alphabetic or numeric character": "quote a value that starts with * or &",
}

func syntaxError(file, text string, err error) error {
	lines := slices.Collect(strings.Lines(text))
	index := faultyLine(lines)
	line := lines[index]
	if indent := line[:len(line)-len(strings.TrimLeft(line, " \t-"))]; strings.Contains(indent, "\t") {
		return errorf(file, index+1, "a tab indents this line; YAML allows only spaces there")
	}
	msg := libraryPrefix().ReplaceAllString(err.Error(), "")
	if hint := advice[msg]; hint != "" {
		msg += "; " + hint
	}
	return errorf(file, index+1, "%s", msg)
}

// faultyLine finds the shortest run of lines that fails as the whole text does.
// The library's own number is the start of the enclosing block, off by one, or
// missing, depending on the error.
func faultyLine(lines []string) int {
	failure := func(count int) string {
		// The blank line keeps the number in the message from varying with count:
		// for a block on the first line, the library reports where it gave up.
		if _, err := documents("\n" + strings.Join(lines[:count], "")); err != nil {
			return err.Error()
		}
		return ""
	}
	whole := failure(len(lines))
	return sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
}
