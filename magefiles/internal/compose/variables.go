package compose

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/internal/lazy"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/dotenv"
)

// Variable is an environment variable.
type Variable struct {
	Name, Value string
	// File is the env file that has it, or "".
	File string
	// IsPrivate says that Value may be a secret of the developer's: it is from an env file or the override file, which
	// are often not committed.
	IsPrivate bool
}

// Set replaces or adds a variable.
func Set(list []Variable, v Variable) []Variable {
	if i := slices.IndexFunc(list, func(other Variable) bool { return other.Name == v.Name }); i >= 0 {
		list[i] = v
		return list
	}
	return append(list, v)
}

// EnvFile is a file of variables. Their values hold no references.
type EnvFile struct {
	// Name is relative to the repo. For a file that does not exist, it is that of its example, if there is one.
	Name      string
	Exists    bool
	Variables []Variable
}

// Lookup returns the variable with a name.
func (f EnvFile) Lookup(name string) (Variable, bool) {
	if i := slices.IndexFunc(f.Variables, func(v Variable) bool { return v.Name == name }); i >= 0 {
		return f.Variables[i], true
	}
	return Variable{}, false
}

// ReadDotenv makes the repo's own .env the project's, for a tool that reads that one.
func (p *Project) ReadDotenv() error {
	p.Dotenv = p.envFile(".env")
	return p.err
}

// envFile reads a file. In a fresh clone it is often missing, and the README says to copy an example.
func (p *Project) envFile(name string) EnvFile {
	for _, suffix := range []string{"", ".example", ".sample"} {
		if !filepath.IsLocal(name) || !p.has(name+suffix) {
			continue
		}
		f := EnvFile{Name: name + suffix, Exists: true}
		all, err := dotenv.Read(filepath.Join(p.dir, f.Name))
		if p.err == nil {
			p.err = err
		}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			value := expandWithin(all, name, map[string]string{})
			f.Variables = append(f.Variables, Variable{name, value, f.Name, suffix == ""})
		}
		return f
	}
	return EnvFile{Name: name}
}

// expandWithin returns the value of a variable, with the other variables of its file filled in.
func expandWithin(all map[string]string, name string, done map[string]string) string {
	const longest = 1 << 16 // values that double each other grow without bound
	if _, isDone := done[name]; !isDone {
		done[name] = "" // for a value that refers to itself
		value, _ := interpolate(all[name], func(name string) (string, string, bool) {
			_, isSet := all[name]
			value := expandWithin(all, name, done)
			return value, value, isSet
		}) // the run reports a malformed value
		done[name] = value[:min(len(value), longest)]
	}
	return done[name]
}

func (p *Project) interpolateAll(file string, n *yamltree.Node) {
	var err error
	n.Value, err = interpolate(n.Value, func(name string) (string, string, bool) {
		v, isSet := p.Dotenv.Lookup(name)
		return "${" + name + "}", v.Value, isSet
	})
	if err != nil {
		p.fail(file, n, "%v", err)
	}
	for _, item := range n.Items {
		p.interpolateAll(file, item)
	}
	for _, pair := range n.Pairs {
		p.interpolateAll(file, pair.Value)
	}
}

var (
	bareReference = lazy.Regexp(`^[A-Za-z_]\w*`)
	bracedStart   = lazy.Regexp(`^\{([A-Za-z_]\w*)(\}|:?[-+?])`)
	reference     = lazy.Regexp(`\$\$|\$\{\w+\}`)
	// noSecret matches a value that is only a small number, a switch or references.
	noSecret = lazy.Regexp(`^(\d{0,5}|true|false|(\$\{\w+\})+)$`)
	// place matches a variable that says only where a server is, which is no secret.
	place = lazy.Regexp(`(?i)^(\w*HOST(NAME)?=[\w.-]+|\w*PORT=\d{1,5})$`)
)

// interpolate applies the defaults and alternatives in compose's references. lookup gives the text that stands for a
// variable, and its value.
func interpolate(text string, lookup func(name string) (stand, value string, isSet bool)) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		if name := bareReference().FindString(rest); name != "" {
			stand, _, _ := lookup(name)
			out.WriteString(stand)
			text = rest[len(name):]
			continue
		}
		if !strings.HasPrefix(rest, "{") {
			out.WriteString("$$")
			text = strings.TrimPrefix(rest, "$")
			continue
		}
		start, end := bracedStart().FindStringSubmatch(rest), closingBrace(rest)
		if start == nil || end < 0 {
			return "", errors.New("a ${ starts no ${NAME} or ${NAME:-default}; write $$ for a dollar")
		}
		stand, value, isSet := lookup(start[1])
		isSet = isSet && (value != "" || start[2][0] != ':')
		switch operator := strings.TrimPrefix(start[2], ":"); {
		case operator == "-" && !isSet, operator == "+" && isSet:
			other, err := interpolate(rest[len(start[0]):end], lookup)
			if err != nil {
				return "", err
			}
			out.WriteString(other)
		case operator != "+":
			out.WriteString(stand)
		}
		text = rest[end+1:]
	}
}

func closingBrace(text string) int {
	const deepest = 16
	for i, depth := 0, 0; i < len(text) && depth <= deepest; i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// Replace returns text with each ${NAME} replaced.
func Replace(text string, replace func(name string) string) string {
	return reference().ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return match
		}
		return replace(match[2 : len(match)-1])
	})
}

// References lists the variables in a text.
func References(text string) (names []string) {
	Replace(text, func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

// Literal returns what a text without references stands for.
func Literal(text string) string { return strings.ReplaceAll(text, "$$", "$") }

// Reveal returns the plain value of a setting that is no secret, such as a port, a version or a database's name.
// From then on its variables count as no secrets.
func (p *Project) Reveal(text string) string {
	return Literal(Replace(text, func(name string) string {
		p.revealed[name] = true
		v, _ := p.Dotenv.Lookup(name)
		return v.Value
	}))
}

// Expand fills in every variable of .env. The result may hold secrets.
func (p *Project) Expand(text string) string {
	return Replace(text, func(name string) string {
		if v, isSet := p.Dotenv.Lookup(name); isSet {
			return v.Value
		}
		return "${" + name + "}"
	})
}

// Settle fills in the variables that are known to be no secrets, and leaves the others.
func (p *Project) Settle(text string) string {
	return Replace(text, func(name string) string {
		v, isSet := p.Dotenv.Lookup(name)
		if isSet && (!v.IsPrivate || v.Value == "" || p.revealed[name] || place().MatchString(name+"="+v.Value)) {
			return v.Value
		}
		return "${" + name + "}"
	})
}
