package project

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/internal/joined"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// Error is an error at a line of scratch.yaml.
type Error struct {
	File string
	// Line counts from 1. It is 0 for an error that concerns the whole file.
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
	return p.locate(err, func(name string) *section { return cmp.Or(p.apps.byName[name], &p.top) })
}

// LocateTest is [Project.LocateApp] for the error of a run of tests or of a suite.
func (p *Project) LocateTest(err error) error {
	return p.locate(err, func(name string) *section {
		return cmp.Or(p.suites.byName[name], p.apps.byName[name], &p.test)
	})
}

func (p *Project) locate(err error, owner func(name string) *section) error {
	all := joined.Split(err)
	for i, leaf := range all {
		var config *harness.ConfigError
		if errors.As(leaf, &config) && !errors.As(leaf, new(*Error)) {
			if line := p.line(owner(config.App), config.Key); line > 0 {
				all[i] = &Error{File: p.File, Line: line, Err: p.nameEnvFile(owner(config.App), config.Key, leaf)}
			}
		}
	}
	if len(all) == 1 {
		return all[0]
	}
	return errors.Join(all...)
}

// appFaults is locateFaults for the errors of apps. It drops those of stand-ins, which are not in the file.
func (p *Project) appFaults(err error) []*Error {
	err = joined.Map(err, func(one error) error {
		config, ok := errors.AsType[*harness.ConfigError](one)
		if ok && p.apps.byName[config.App] == nil && strings.HasPrefix(config.App, standIn) {
			return nil
		}
		return one
	})
	return p.locateFaults(err, func(name string) *section { return p.apps.byName[name] })
}

// locateFaults adds the file and line to the errors of a spec's Check. It drops those that are caused by a value which
// could not be read, because that is reported already. owner returns nil for an error of the machine.
func (p *Project) locateFaults(err error, owner func(name string) *section) []*Error {
	var faults []*Error
	for _, leaf := range joined.Split(err) {
		config, isConfig := errors.AsType[*harness.ConfigError](leaf)
		if !isConfig || owner(config.App) == nil {
			faults = append(faults, &Error{Err: leaf})
			continue
		}
		s := owner(config.App)
		if line := p.line(s, config.Key); !s.explains(config.Key, line > 0) {
			leaf = p.nameEnvFile(s, config.Key, leaf)
			faults = append(faults, &Error{File: p.File, Line: cmp.Or(line, s.line), Err: leaf})
		}
	}
	return faults
}

// explains reports whether an error about key follows from an error that the section already has.
// present says whether the file has the key.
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
	if files := envFileKey(s, key); files != nil {
		key = files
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

// envFileKey returns the key of the env_file from which the variable with a key such as env.NAME comes, or nil.
func envFileKey(s *section, key []string) []string {
	if i := len(key) - 2; i >= 0 && key[i] == "env" && nodeAt(s.node, key) == nil {
		if files := append(slices.Clone(key[:i]), "env_file"); nodeAt(s.node, files) != nil {
			return files
		}
	}
	return nil
}

// nameEnvFile adds to the error of a variable the dotenv file that sets it, if one does.
func (p *Project) nameEnvFile(s *section, key []string, err error) error {
	filesKey := envFileKey(s, key)
	if filesKey == nil {
		return err
	}
	files, name := nodeAt(s.node, filesKey), key[len(key)-1]
	entries := files.Items
	if files.Kind == yamltree.Scalar {
		entries = []*yamltree.Node{files}
	}
	for _, entry := range slices.Backward(entries) {
		vars, _ := p.envFile(entry.Value) // a file that cannot be read has its own error
		if _, isSet := vars[name]; isSet {
			return fmt.Errorf("%w\n%s is set in %s", err, name, entry.Value)
		}
	}
	return err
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

func nodeAt(n *yamltree.Node, key []string) *yamltree.Node {
	for _, name := range key {
		n, _ = child(n, name)
	}
	return n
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

// fileErrors converts the errors from reading or parsing the file to [*Error].
func fileErrors(err error) error {
	var faults []*Error
	for _, leaf := range joined.Split(err) {
		fault := &Error{Err: &harness.ConfigError{Err: leaf}}
		if syntax := (*yamltree.Error)(nil); errors.As(leaf, &syntax) {
			fault = &Error{File: syntax.File, Line: syntax.Line, Err: &harness.ConfigError{Err: errors.New(syntax.Msg)}}
		}
		faults = append(faults, fault)
	}
	return join(faults)
}

// join orders errors by line and drops repeats, as several apps may have the same error of the machine.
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
