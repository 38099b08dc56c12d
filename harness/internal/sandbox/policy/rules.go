package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
)

// An entryForm says how the entries of one kind of rule are written.
type entryForm int

const (
	pathForm    entryForm = iota // a file or directory
	addressForm                  // HOST:PORT, the path of a Unix socket, or @NAME
	nameForm                     // text that is compared as it is
)

// A ruleKind is one key under `allow` and `ignore`.
type ruleKind struct {
	key  string
	form entryForm
	list func(*guard.Rules) *[]string
	// notAllowed, if set, says why the key may only be used under `ignore`.
	notAllowed string
	// underIgnore is set by mapRules for the entries of `ignore`.
	underIgnore bool
}

// ruleKinds has a row for each field of guard.Rules.
var ruleKinds = []ruleKind{
	{key: "read", form: pathForm, list: func(r *guard.Rules) *[]string { return &r.Read }},
	{key: "write", form: pathForm, list: func(r *guard.Rules) *[]string { return &r.Write }},
	{key: "list", form: pathForm, list: func(r *guard.Rules) *[]string { return &r.List }},
	{key: "create", form: pathForm, list: func(r *guard.Rules) *[]string { return &r.Create }},
	{key: "connect", form: addressForm, list: func(r *guard.Rules) *[]string { return &r.Connect }},
	{key: "bind", form: addressForm, list: func(r *guard.Rules) *[]string { return &r.Bind }},
	{key: "signal", form: nameForm, list: func(r *guard.Rules) *[]string { return &r.Signal }},
	{
		key: "call", form: nameForm, list: func(r *guard.Rules) *[]string { return &r.Call },
		notAllowed: "a call that the guard cannot judge can only be ignored",
	},
}

// CheckRules reports the errors in `allow` and `ignore` that can be found without the value of any variable.
func CheckRules(allow, ignore guard.Rules) error {
	check := func(key string, rules guard.Rules) error {
		_, err := mapRules(key, rules, func(kind ruleKind, entry string) (string, error) {
			text, err := expand.Word(entry, expand.AnyName)
			switch {
			case err != nil:
			case entry == "":
				err = errors.New("the entry is empty")
			case key == "allow" && kind.notAllowed != "":
				err = errors.New(kind.notAllowed)
			case kind.form == addressForm && text == entry && !isUnixSocket(text):
				err = checkAddress(kind, text)
			case kind.form != nameForm:
				err = fspath.CheckGlob(entry)
			}
			return entry, err
		})
		return err
	}
	return errors.Join(check("allow", allow), check("ignore", ignore))
}

// CheckVariables reports the unknown variables in `allow` and `ignore`.
func CheckVariables(allow, ignore guard.Rules, lookup expand.Lookup) error {
	check := func(_ ruleKind, entry string) (string, error) { return expand.Word(entry, lookup) }
	_, allowErr := mapRules("allow", allow, check)
	_, ignoreErr := mapRules("ignore", ignore, check)
	return errors.Join(allowErr, ignoreErr)
}

// mapRules replaces every entry of the rules under key. Each error names its entry.
func mapRules(key string, rules guard.Rules, change func(ruleKind, string) (string, error)) (guard.Rules, error) {
	var changed guard.Rules
	var errs []error
	for _, kind := range ruleKinds {
		kind.underIgnore = key == "ignore"
		list := kind.list(&changed)
		for i, entry := range *kind.list(&rules) {
			text, err := change(kind, entry)
			*list = append(*list, text)
			errs = append(errs, keyerr.At(err, key, kind.key, strconv.Itoa(i)))
		}
	}
	return changed, errors.Join(errs...)
}

func mergeRules(a, b guard.Rules) (merged guard.Rules) {
	for _, kind := range ruleKinds {
		*kind.list(&merged) = slices.Concat(*kind.list(&a), *kind.list(&b))
	}
	return merged
}

// checkAddress checks a HOST:PORT entry. Under `ignore` it also accepts * as the host, with a single port.
func checkAddress(kind ruleKind, text string) error {
	if port, ok := strings.CutPrefix(text, decision.AnyHost+":"); ok && kind.underIgnore {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return fmt.Errorf("%q: with * as the host, the port must be a number up to 65535", text)
		}
		return nil
	}
	return decision.CheckAddress(text)
}

func isUnixSocket(entry string) bool {
	return strings.HasPrefix(entry, "@") || strings.Contains(entry, "/")
}

// A resolver makes paths absolute and free of symlinks, and remembers the symlinks that it followed.
type resolver struct {
	Inputs
	links []string
}

func (r *resolver) follow(paths ...string) []string {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		route := fspath.Follow(path)
		resolved[i] = route.Path
		r.links = append(r.links, route.Via...)
	}
	return resolved
}

// entry turns one entry of the spec's rules into the form that the guard compares.
func (r *resolver) entry(kind ruleKind, entry string) (string, error) {
	text, err := expand.Word(entry, r.Vars.Lookup)
	switch {
	case err != nil, kind.form == nameForm, kind.form == addressForm && strings.HasPrefix(text, "@"):
		return text, err
	case text == "":
		return text, errors.New("the entry expands to nothing")
	case kind.form == addressForm && !isUnixSocket(text):
		return text, checkAddress(kind, text)
	}
	return r.follow(fspath.Abs(r.Repo, fspath.Tilde(text, r.Home)))[0], nil
}
