package policy

import (
	"errors"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// CheckRules reports the faults of `allow` and `ignore` that show without any variable's value.
func CheckRules(allow, ignore guard.Rules) error {
	var faults []error
	check := func(key string, r guard.Rules) {
		eachRule(r, func(kind string, i int, entry string) string {
			text, err := expand.Word(entry, expand.AnyName)
			switch {
			case err != nil:
			case entry == "":
				err = errors.New("the entry is empty")
			case kind == "call" && key == "allow":
				err = errors.New("a call that the guard cannot judge can only be ignored")
			case (kind == "connect" || kind == "bind") && text == entry && !isSocket(text):
				err = guard.CheckAddress(text)
			}
			faults = append(faults, keyerr.At(err, key, kind, strconv.Itoa(i)))
			return entry
		})
	}
	check("allow", allow)
	check("ignore", ignore)
	return errors.Join(faults...)
}

func eachRule(r guard.Rules, change func(kind string, i int, entry string) string) guard.Rules {
	each := func(kind string, entries []string) (changed []string) {
		for i, entry := range entries {
			changed = append(changed, change(kind, i, entry))
		}
		return changed
	}
	return guard.Rules{
		Read: each("read", r.Read), Write: each("write", r.Write),
		Connect: each("connect", r.Connect), Bind: each("bind", r.Bind),
		Signal: each("signal", r.Signal), Call: each("call", r.Call),
	}
}

func isSocket(entry string) bool {
	return strings.HasPrefix(entry, "@") || strings.Contains(entry, "/")
}

// builder gathers faults, and the links that lead to what a policy names.
type builder struct {
	Inputs
	ways []string
	err  error
}

func (b *builder) follow(paths []string) []string {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		route := fspath.Follow(path)
		resolved[i], b.ways = route.Path, append(b.ways, route.Via...)
	}
	return resolved
}

func (b *builder) rules(key string, r guard.Rules) guard.Rules {
	return eachRule(r, func(kind string, i int, entry string) string {
		text, err := expand.Word(entry, b.Vars.Lookup)
		address := kind == "connect" || kind == "bind"
		switch {
		case err != nil, kind == "signal", kind == "call", address && strings.HasPrefix(text, "@"):
		case text == "":
			err = errors.New("the entry expands to nothing")
		case address && !isSocket(text):
			err = guard.CheckAddress(text)
		default:
			text = b.follow([]string{fspath.Abs(b.Repo, fspath.Tilde(text, b.Home))})[0]
		}
		b.err = errors.Join(b.err, keyerr.At(err, key, kind, strconv.Itoa(i)))
		return text
	})
}
