package project

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/boolean"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// A shape reads one kind of value into the variable that it was made for. Its
// other fields describe it, and docs/scratch.schema.json is made from them.
type shape struct {
	form    string
	choices []string     // form "choice"
	keys    []key        // form "object"
	entry   func() shape // form "named"
	either  []shape      // form "either"
	read    func(place, *yamltree.Node)
	// readsNull passes a null to read. Otherwise a key with no value is the same as none.
	readsNull bool
}

// then returns a shape that calls after once it has read a value.
func (s shape) then(after func(place, *yamltree.Node)) shape {
	read := s.read
	s.read = func(at place, n *yamltree.Node) {
		read(at, n)
		after(at, n)
	}
	return s
}

// A key is one entry of an object. doc is its description in the schema and the manual.
type key struct {
	name  string
	shape shape
	doc   string
}

// scalar makes a shape from a parser of one string.
func scalar(form, want string, parse func(string) error) shape {
	return shape{form: form, read: func(at place, n *yamltree.Node) {
		if !at.expect(n, yamltree.Scalar, want) {
			return
		}
		if err := parse(n.Value); err != nil {
			at.invalid(n, "%w", err)
		}
	}}
}

func text(to *string) shape {
	return scalar("text", "a string", func(s string) error { *to = s; return nil })
}

func optionalBool(to **bool) shape {
	return scalar("boolean", "true or false", func(s string) error {
		on, ok := boolean.Parse(s)
		if !ok {
			return fmt.Errorf("%q is neither true nor false", s)
		}
		*to = &on
		return nil
	})
}

// onOrOff is optionalBool for a key that is false by default.
func onOrOff(to *bool) shape {
	var value *bool
	return optionalBool(&value).then(func(place, *yamltree.Node) { *to = value != nil && *value })
}

func duration(to *time.Duration) shape {
	return scalar("duration", "a duration such as 30s", func(s string) error {
		if _, err := strconv.ParseFloat(s, 64); err == nil {
			return fmt.Errorf("the duration %s has no unit; write %[1]ss or %[1]sms", s)
		}
		d, err := time.ParseDuration(s)
		if err != nil || d <= 0 {
			return fmt.Errorf("%q is not a duration above zero, such as 500ms, 30s or 2m", s)
		}
		*to = d
		return nil
	})
}

func choice(set func(string), choices ...string) shape {
	want := strings.Join(choices, " or ")
	s := scalar("choice", want, func(s string) error {
		if !slices.Contains(choices, s) {
			return fmt.Errorf("want %s, found %q", want, s)
		}
		set(s)
		return nil
	})
	s.choices = choices
	return s
}

func level(to *guard.Level) shape {
	return choice(func(s string) { *to = guard.Level(s) },
		string(guard.Auto), string(guard.Kernel), string(guard.Hook), string(guard.Landlock), string(guard.Env))
}

func strictness(to *guard.Strictness) shape {
	return choice(func(s string) { *to = guard.Strictness(s) }, string(guard.Standard), string(guard.Strict))
}

func anyOrNone(to *bool) shape {
	return choice(func(s string) { *to = s == "any" }, "any", "none")
}

func texts(to *[]string) shape {
	return shape{form: "texts", read: func(at place, n *yamltree.Node) {
		if n.Kind == yamltree.Scalar {
			*to = []string{n.Value}
		} else if at.expect(n, yamltree.List, "a string or a list of strings") {
			*to = at.words(n)
		}
	}}
}

// textMap reads a map of strings. A null value is the empty string, but a bare ~ is the path of the home.
func textMap(to *map[string]string) shape {
	return shape{form: "textMap", read: func(at place, n *yamltree.Node) {
		if !at.expect(n, yamltree.Map, "a map of names to strings") {
			return
		}
		*to = make(map[string]string, len(n.Pairs))
		for _, pair := range n.Pairs {
			value := at.down(pair.Key).word(pair.Value)
			if pair.Value.Kind == yamltree.Null && value != "~" {
				value = ""
			}
			(*to)[pair.Key] = value
		}
	}}
}

// object reads a map with fixed keys.
func object(keys ...key) shape {
	return shape{form: "object", keys: keys, read: func(at place, n *yamltree.Node) {
		names := make([]string, len(keys))
		for i, k := range keys {
			names[i] = k.name
		}
		if n.Kind == yamltree.Null || !at.expect(n, yamltree.Map, "a map with keys out of "+strings.Join(names, ", ")) {
			return
		}
		top := at.owner == &at.p.top && len(at.path) == 0
		for _, pair := range n.Pairs {
			switch i := slices.Index(names, pair.Key); {
			case top && strings.HasPrefix(pair.Key, "x-"):
			case i < 0:
				at.owner.hasUnknownKey = true
				at.malformed(pair.Line, "unknown key %q; %s", pair.Key,
					cmp.Or(habitHint(pair.Key, names), hintBelow(pair.Key, keys), words.Hint(pair.Key, names)))
			case !at.down(pair.Key).untagged(pair.Value):
			case pair.Value.Kind != yamltree.Null || keys[i].shape.readsNull:
				keys[i].shape.read(at.down(pair.Key), pair.Value)
			}
		}
	}}
}

// hintBelow says where a key is valid one level below keys, or returns "".
func hintBelow(name string, keys []key) string {
	var places []string
	for _, k := range keys {
		inner, path := k.shape, k.name
		if inner.entry != nil {
			inner, path = inner.entry(), path+".NAME"
		}
		if slices.ContainsFunc(inner.keys, func(k key) bool { return k.name == name }) {
			places = append(places, path+"."+name)
		}
	}
	if len(places) == 0 {
		return ""
	}
	return "did you mean " + strings.Join(places, " or ") + "?"
}

// named reads a map whose keys are the user's. For each, open gives the shape
// of the value and the place at which to read it.
func named(sample func() shape, open func(place, yamltree.Pair) (shape, place)) shape {
	return shape{form: "named", entry: sample, read: func(at place, n *yamltree.Node) {
		if !at.expect(n, yamltree.Map, "a map of names") {
			return
		}
		for _, pair := range n.Pairs {
			s, at := open(at, pair)
			s.read(at, pair.Value)
		}
	}}
}

// textOrMap reads a value that has a short and a long spelling.
func textOrMap(short, long shape) shape {
	return shape{form: "either", either: []shape{short, long}, read: func(at place, n *yamltree.Node) {
		if n.Kind == yamltree.Map {
			long.read(at, n)
		} else {
			short.read(at, n)
		}
	}}
}

// A place is the position of a value in the file, with the section that collects its errors.
type place struct {
	p     *Project
	owner *section // the app, suite or test section; the top level's for the rest
	path  []string // below the owner
}

func (at place) down(name string) place {
	at.path = append(slices.Clip(at.path), name)
	return at
}

func (at place) fault(line int, format string, args ...any) *Error {
	return &Error{File: at.p.File, Line: line, Err: &harness.ConfigError{
		App: at.owner.name, Key: at.path, Err: fmt.Errorf(format, args...),
	}}
}

// invalid records a bad value, which stops only the runs that use its section.
func (at place) invalid(n *yamltree.Node, format string, args ...any) {
	at.owner.faults = append(at.owner.faults, at.fault(n.Line, format, args...))
}

// malformed records an error in the file's structure, which stops every run.
func (at place) malformed(line int, format string, args ...any) {
	at.p.malformed = true
	at.owner.faults = append(at.owner.faults, at.fault(line, format, args...))
}

func (at place) expect(n *yamltree.Node, kind yamltree.Kind, want string) bool {
	if n.Kind == kind {
		return true
	}
	found := "nothing"
	switch n.Kind {
	case yamltree.Scalar:
		found = strconv.Quote(n.Value)
	case yamltree.List:
		found = "a list"
	case yamltree.Map:
		found = "a map"
	}
	at.malformed(n.Line, "want %s, found %s", want, found)
	return false
}

// untagged refuses a value that starts with !. YAML would drop the first word, and with it a shell's negation.
func (at place) untagged(n *yamltree.Node) bool {
	if n.Tag != "" {
		at.invalid(n, "YAML takes the leading %s for a tag and drops it; quote the whole value", n.Tag)
	}
	return n.Tag == ""
}

// word reads a list item or a map value. In those places ~ and null are plain words, and not YAML's null.
func (at place) word(n *yamltree.Node) string {
	at.untagged(n)
	if n.Kind != yamltree.Null && !at.expect(n, yamltree.Scalar, "a string (quote one that holds \": \", [ or {)") {
		return ""
	}
	return n.Value
}

func (at place) words(n *yamltree.Node) []string {
	list := []string{}
	for i, item := range n.Items {
		list = append(list, at.down(strconv.Itoa(i)).word(item))
	}
	return list
}
