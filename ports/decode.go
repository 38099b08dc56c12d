package ports

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/internal/yamltree"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

var (
	integer = lazy.Regexp(`^\s*[-+]?\d+\s*$`)
	// withProtocol is a port as Docker and /etc/services write it.
	withProtocol = lazy.Regexp(`(?i)^\s*(\d+)/(tcp|udp)\s*$`)
	// tightPair is "name: port" without the space, which YAML reads as one string.
	tightPair = lazy.Regexp(`^([\pL_][\pL\pN_.-]*):(\d+(?:/\w+)?)$`)
	address   = lazy.Regexp(`^(localhost|[\d.]*|\[[:\d]*\]):\d+$`)
	portRange = lazy.Regexp(`^\s*(\d+)\s*(?:-|–|\.\.)\s*(\d+)\s*$`)
)

// decoder collects the entries and the faults of one registry.
type decoder struct {
	found  []found
	faults []fault
	// unusable is set by a fault that concerns every name.
	unusable bool
}

type found struct {
	Entry
	// list names the list that held the entry, if one did.
	list string
}

func decode(file string, root *yamltree.Node) (*Registry, error) {
	var d decoder
	r := &Registry{File: file, Band: defaultBand}
	switch root.Kind {
	case yamltree.Scalar:
		if !d.tightPairs("", root.Value, root.Line) {
			d.fileFault(root.Line, `expected "name: port" lines, found only text`)
		}
	case yamltree.List:
		d.list("", root)
	case yamltree.Map:
		for _, p := range root.Pairs {
			if p.Key == "band" {
				r.Band = d.band(p)
			} else {
				d.pair("", p)
			}
		}
	}
	r.Entries = d.entries()
	slices.SortStableFunc(d.faults, func(a, b fault) int { return a.err.Line - b.err.Line })
	for _, f := range d.faults {
		f.err.File = file
	}
	r.faults = d.faults
	if d.unusable {
		return nil, r.Check()
	}
	return r, nil
}

// fault records an error that stops only the named entries.
func (d *decoder) fault(names []string, line int, format string, args ...any) {
	err := &yamltree.Error{Line: line, Msg: fmt.Sprintf(format, args...)}
	d.faults = append(d.faults, fault{err: err, names: names})
}

// fileFault records an error that makes the whole registry unusable.
func (d *decoder) fileFault(line int, format string, args ...any) {
	d.unusable = true
	d.fault(nil, line, format, args...)
}

// pair reads one key of a group.
func (d *decoder) pair(group string, p yamltree.Pair) {
	name, value := join(group, p.Key), p.Value
	if p.Key == "ports" && value.Kind != yamltree.Scalar {
		name = group // a heading, not part of the name
	}
	switch {
	case p.Key == "version":
	case value.Kind == yamltree.Scalar && isNumber(value.Value):
		d.add(found{Entry: Entry{Name: name, Line: p.Line}}, value)
	case value.Kind == yamltree.Null:
		d.tightPairs(group, p.Key, p.Line) // {web:15120} is a key with no value.
	case value.Kind == yamltree.Scalar && p.Key == "ports" && d.tightPairs(group, value.Value, value.Line):
	case value.Kind == yamltree.Scalar && value.Line > p.Line && d.tightPairs(name, value.Value, value.Line):
	case value.Kind == yamltree.Scalar:
		d.text(name, value)
	case value.Kind == yamltree.List:
		d.list(name, value)
	case value.Kind == yamltree.Map && field(value, "port") != nil:
		d.record(found{Entry: Entry{Name: cmp.Or(name, ownName(value)), Line: p.Line}}, value)
	case value.Kind == yamltree.Map && (field(value, "start") == nil || field(value, "end") == nil):
		for _, child := range value.Pairs {
			d.pair(name, child)
		}
	}
}

func (d *decoder) list(name string, list *yamltree.Node) {
	for _, item := range list.Items {
		switch {
		case item.Kind == yamltree.Scalar && isNumber(item.Value):
			// A bare number has no name by which to lease it, but the band must still avoid it.
			d.add(found{Entry: Entry{Name: join(name, number(item.Value)), Line: item.Line}}, item)
		case item.Kind == yamltree.Scalar:
			d.tightPairs(name, item.Value, item.Line)
		case field(item, "port") != nil || ownName(item) != "":
			d.record(found{Entry: Entry{Name: ownName(item), Line: item.Line}, list: name}, item)
		default:
			for _, p := range item.Pairs {
				d.pair(name, p)
			}
		}
	}
}

// record reads {port: N, ...}. Its other numbers are time-outs or counts as
// often as ports, so they count only where the key says that they are ports.
func (d *decoder) record(f found, record *yamltree.Node) {
	if port := field(record, "port"); port != nil && meantAsPort(port.Value) {
		if description := field(record, "description"); description != nil {
			f.Description = strings.TrimSpace(description.Value)
		}
		d.add(f, port)
	} else if port != nil {
		d.text(f.Name, port)
	}
	for _, p := range record.Pairs {
		endsInPort := strings.HasSuffix(Variable(p.Key), "_PORT") || strings.HasSuffix(p.Key, "Port")
		if p.Key == "ports" || p.Key != "port" && endsInPort {
			d.pair(f.Name, p)
		}
	}
}

// tightPairs reads text that consists of name:port words, and reports whether it did.
func (d *decoder) tightPairs(group, text string, line int) bool {
	words := strings.Fields(text)
	if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return !tightPair().MatchString(word) }) {
		return false
	}
	for _, word := range words {
		name, port, _ := strings.Cut(word, ":")
		d.add(found{Entry: Entry{Name: join(group, name), Line: line}}, &yamltree.Node{Value: port, Line: line})
	}
	return true
}

// text notes a value that is no port but resembles one, so that its name does not silently get another port.
func (d *decoder) text(name string, value *yamltree.Node) {
	if meantAsPort(value.Value) || address().MatchString(value.Value) {
		_, err := parsePort(value.Value)
		d.fault([]string{name}, value.Line, "%q: %v", name, err)
		d.faults[len(d.faults)-1].onlyIfUsed = true
	}
}

// number drops the protocol and the spaces around a port.
func number(text string) string {
	return strings.TrimSpace(withProtocol().ReplaceAllString(text, "$1"))
}

func isNumber(text string) bool { return integer().MatchString(number(text)) }

// meantAsPort tells a mistyped number, which is a fault, from a word such as
// "auto" or a range, which holds no port.
func meantAsPort(text string) bool {
	text = strings.TrimLeft(text, " +-")
	return text != "" && '0' <= text[0] && text[0] <= '9' && !portRange().MatchString(text)
}

func (d *decoder) add(f found, value *yamltree.Node) {
	var err error
	f.Port, err = parsePort(number(value.Value))
	switch {
	case f.Name == "":
		d.fault(nil, value.Line, `port %s has no name; add "name" or "service"`, value.Value)
		if err == nil { // The band must still avoid it.
			f.Name = strconv.Itoa(f.Port)
			d.found = append(d.found, f)
		}
	case err != nil:
		d.fault([]string{f.Name}, value.Line, "%q: %v", f.Name, err)
	default:
		d.found = append(d.found, f)
	}
}

// entries gives each entry its final name, and reports clashes.
func (d *decoder) entries() []Entry {
	// A list's key is mostly a heading, such as "services". It joins a name only
	// when needed to tell two entries apart.
	uses := map[string]int{}
	for _, f := range d.found {
		uses[f.Name]++
	}
	var entries []Entry
	byPort, byVariable := map[int]Entry{}, map[string]Entry{}
	for _, f := range d.found {
		e := f.Entry
		if uses[e.Name] > 1 {
			e.Name = join(f.list, e.Name)
		}
		variable := Variable(e.Name)
		switch first, ok := byVariable[variable]; {
		case !ok:
			byVariable[variable] = e
		case first.Name == e.Name:
			d.fault([]string{e.Name, first.Name}, e.Line, "%q is already registered on line %d; keep one", e.Name,
				first.Line)
			entries = append(entries, e) // The band must avoid both ports.
			continue
		default:
			d.fault([]string{e.Name, first.Name}, e.Line, "%q and %q (line %d) both give the variable %s; rename one",
				e.Name, first.Name, first.Line,
				variable)
		}
		if first, ok := byPort[e.Port]; ok {
			d.fault([]string{e.Name, first.Name}, e.Line, "%q and %q (line %d) both have port %d; give each its own",
				e.Name, first.Name, first.Line,
				e.Port)
		} else {
			byPort[e.Port] = e
		}
		entries = append(entries, e)
	}
	return entries
}

func (d *decoder) band(p yamltree.Pair) Band {
	var first, last string
	start, end := field(p.Value, "start"), field(p.Value, "end")
	switch match := portRange().FindStringSubmatch(p.Value.Value); {
	case p.Value.Kind == yamltree.Null:
		return defaultBand
	case match != nil:
		first, last = match[1], match[2]
	case start != nil && end != nil:
		first, last = start.Value, end.Value
	case len(p.Value.Items) == 2:
		first, last = p.Value.Items[0].Value, p.Value.Items[1].Value
	default:
		d.fileFault(p.Line, "band: expected a range such as 15100-15999, or {start: 15100, end: 15999}")
		return Band{}
	}
	from, fromErr := parsePort(first)
	to, toErr := parsePort(last)
	if err := cmp.Or(fromErr, toErr); err != nil {
		d.fileFault(p.Line, "band: %v", err)
	} else if from > to {
		d.fileFault(p.Line, "band: it starts at %d, after its end at %d; put the lower port first", from, to)
	}
	return Band{Start: from, End: to}
}

func parsePort(text string) (int, error) {
	if !integer().MatchString(text) {
		return 0, fmt.Errorf("%q is not a port; use a number from 1 to 65535", text)
	}
	text = strings.TrimSpace(text)
	port, err := strconv.Atoi(text)
	if err != nil || port < 1 || port > 65535 {
		return 0, fmt.Errorf("port %s is out of range; use a number from 1 to 65535", text)
	}
	return port, nil
}

// field returns the value of key, if n is a map and that value is no list or map.
func field(n *yamltree.Node, key string) *yamltree.Node {
	for _, p := range n.Pairs {
		if p.Key == key && (p.Value.Kind == yamltree.Scalar || p.Value.Kind == yamltree.Null) {
			return p.Value
		}
	}
	return nil
}

func ownName(record *yamltree.Node) string {
	for _, key := range []string{"name", "service"} {
		if n := field(record, key); n != nil && n.Kind == yamltree.Scalar {
			return n.Value
		}
	}
	return ""
}

func join(group, name string) string {
	if group == "" {
		return name
	}
	return group + "-" + name
}
