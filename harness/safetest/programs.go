package safetest

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// rules finds the files of the inventory, and lists them so that they can be read.
func (r *run) rules(vars environ.Vars) (rules []guard.Rule, files []string, _ error) {
	var faults []error
	r.pinKeys = map[string]map[string]string{}
	configuresGit := slices.ContainsFunc(vars.List(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_CONFIG") })
	for _, program := range r.Programs {
		rule := guard.Rule{Program: program}
		var err error
		if rule.Run, err = expand.Words(program.Run, vars.Lookup); err == nil && rule.Run[0] != guard.FixtureScript {
			if rule.Found, err = fspath.LookPath(fspath.Tilde(rule.Run[0], fspath.Home()), vars["PATH"], r.Repo); err == nil {
				rule.Path, files = fspath.Resolve(rule.Found), append(files, rule.Found)
				rule.Found = filepath.Join(fspath.Resolve(filepath.Dir(rule.Found)), filepath.Base(rule.Found))
			}
		}
		faults = append(faults, keyerr.At(err, "programs", rule.Name, "run"))

		rule.Pins, r.pinKeys[rule.Name] = map[string]string{}, map[string]string{}
		for _, key := range slices.Sorted(maps.Keys(program.Pins)) {
			file, err := expand.Word(key, vars.Lookup)
			if err == nil && key != guard.FixtureScript {
				// Links are kept, so that pointing one elsewhere breaks the pin.
				if file = fspath.Abs(r.Repo, fspath.Tilde(file, fspath.Home())); fspath.Digest(file) == "" {
					err = fmt.Errorf("%s is not a file that can be read", filepath.Clean(file))
				}
				files = append(files, file)
			}
			rule.Pins[file], r.pinKeys[rule.Name][file] = program.Pins[key], key
			faults = append(faults, keyerr.At(err, "programs", rule.Name, "sha256", key))
		}
		// A git that no shim starts must have them too.
		if maps.Copy(vars, environ.Parse(rule.Hardening())); rule.AnyChildren && !configuresGit {
			maps.Copy(vars, environ.Parse(guard.Rule{Path: "git"}.Hardening()))
		}
		rules = append(rules, rule)
	}
	return rules, files, errors.Join(faults...)
}

// shimNames lists the names under which PATH leads to a rule's program.
func shimNames(rules []guard.Rule, path, dir string) (names []string) {
	for _, rule := range rules {
		name := filepath.Base(rule.Found)
		if found, err := fspath.LookPath(name, path, dir); err == nil && fspath.Resolve(found) == rule.Path && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
