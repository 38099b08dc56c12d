package project

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// Error is a fault at a line of scratch.yaml.
type Error struct {
	File string
	// Line counts from 1. It is 0 for a fault of the whole file.
	Line int
	// Err is, or wraps, a *harness.ConfigError.
	Err error
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Err.Error()
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// LocateApp adds the file and line to each *harness.ConfigError in the error of
// an app's run. It leaves other errors as they are.
func (p *Project) LocateApp(err error) error {
	return p.locate(err, func(name string) *section {
		if a := p.app(name); a != nil {
			return &a.section
		}
		return &p.top
	})
}

// LocateTest is [Project.LocateApp] for the error of a run of tests or of a suite.
func (p *Project) LocateTest(err error) error {
	return p.locate(err, func(name string) *section {
		if s := p.suite(name); s != nil {
			return &s.section
		}
		return &p.test.section
	})
}

func (p *Project) locate(err error, owner func(name string) *section) error {
	all := splitJoined(err)
	for i, leaf := range all {
		var config *harness.ConfigError
		if errors.As(leaf, &config) && !errors.As(leaf, new(*Error)) {
			if line := p.line(owner(config.App), config.Key); line > 0 {
				all[i] = &Error{File: p.File, Line: line, Err: leaf}
			}
		}
	}
	if len(all) == 1 {
		return all[0]
	}
	return errors.Join(all...)
}

// locateFaults adds the file and line to the errors of a spec's Check. It drops those that are
// caused by a value which could not be read, because that is reported already.
func (p *Project) locateFaults(err error, owner func(name string) *section) []*Error {
	var faults []*Error
	for _, leaf := range splitJoined(err) {
		var config *harness.ConfigError
		if !errors.As(leaf, &config) {
			config = &harness.ConfigError{Err: leaf}
			leaf = config
		}
		s := owner(config.App)
		line := p.line(s, config.Key)
		if s.explains(config.Key, line > 0) {
			continue
		}
		if line == 0 {
			line = s.line
		}
		faults = append(faults, &Error{File: p.File, Line: line, Err: leaf})
	}
	return faults
}

// explains reports whether an error about key is a result of one that the section already has.
func (s *section) explains(key []string, present bool) bool {
	if len(key) == 0 {
		return false
	}
	if s.hasUnknownKey && !present && key[0] == "run" {
		return true
	}
	return slices.ContainsFunc(s.faults, func(f *Error) bool {
		var config *harness.ConfigError
		if !errors.As(f, &config) {
			return false
		}
		if len(config.Key) == 0 {
			return s.node.Kind != yamltree.Map
		}
		return len(key) >= len(config.Key) && slices.Equal(key[:len(config.Key)], config.Key)
	})
}

// line returns the line of the longest part of the key that the file has. It is 0 if the setting
// does not come from the file.
func (p *Project) line(s *section, key []string) int {
	if len(key) == 0 {
		return 0
	}
	if line := lineOf(s.node, key); line > 0 {
		return line
	}
	switch key[0] {
	case "guard", "prefix":
		return lineOf(p.top.node, key)
	case "run":
		return cmp.Or(lineOf(s.node, []string{"platform", "server"}), lineOf(s.node, []string{"args"}))
	case "ready":
		return lineOf(s.node, []string{"platform", "health"})
	case "paths":
		return lineOf(s.node, []string{"platform", "paths"})
	case "fixtures":
		return lineOf(s.node, append([]string{"platform"}, key[1:]...))
	}
	return 0
}

func lineOf(n *yamltree.Node, key []string) (line int) {
	for _, name := range key {
		next, at := child(n, name)
		if next == nil {
			break
		}
		n, line = next, at
	}
	return line
}

func child(n *yamltree.Node, name string) (value *yamltree.Node, line int) {
	if n == nil {
		return nil, 0
	}
	for _, pair := range n.Pairs {
		if pair.Key == name {
			return pair.Value, pair.Line
		}
	}
	if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(n.Items) {
		return n.Items[i], n.Items[i].Line
	}
	return nil, 0
}

func hasKey(err error, name string) bool {
	return slices.ContainsFunc(splitJoined(err), func(leaf error) bool {
		var config *harness.ConfigError
		return errors.As(leaf, &config) && slices.Equal(config.Key, []string{name})
	})
}

// fileErrors converts the errors from reading or parsing the file to [*Error].
func fileErrors(err error) error {
	var faults []*Error
	for _, leaf := range splitJoined(err) {
		fault := &Error{Err: &harness.ConfigError{Err: leaf}}
		if syntax := (*yamltree.Error)(nil); errors.As(leaf, &syntax) {
			fault = &Error{File: syntax.File, Line: syntax.Line, Err: &harness.ConfigError{Err: errors.New(syntax.Msg)}}
		}
		faults = append(faults, fault)
	}
	return join(faults)
}

// join orders faults by line and drops repeats, as several apps may share a need.
func join(faults []*Error) error {
	slices.SortStableFunc(faults, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	var errs []error
	seen := map[string]bool{}
	for _, f := range faults {
		if msg := f.Error(); !seen[msg] {
			seen[msg] = true
			errs = append(errs, f)
		}
	}
	return errors.Join(errs...)
}

func splitJoined(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var all []error
	for _, e := range joined.Unwrap() {
		all = append(all, splitJoined(e)...)
	}
	return all
}
