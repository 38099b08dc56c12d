//go:build unix

package policy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
)

// machine returns inputs for a checkout inside a stand-in home.
func machine(t *testing.T) Inputs {
	t.Helper()
	home := filepath.Join(fspath.Resolve(t.TempDir()), "home")
	require.NoError(t, os.MkdirAll(home+"/repo/.git", 0o700))
	return Inputs{
		Repo: home + "/repo", Home: home, Homes: []string{home},
		Vars: environ.Vars{"PORT": "8080", "EMPTY": "", "PATH": "relative:" + home + "/bin"},
	}
}

func errorKeys(err error) (keys []string) {
	keyerr.Each(err, func(key []string, _ error) { keys = append(keys, strings.Join(key, ".")) })
	return keys
}

func TestEveryFieldOfRulesHasAKind(t *testing.T) {
	var rules guard.Rules
	for _, kind := range ruleKinds {
		*kind.list(&rules) = []string{kind.key}
	}
	for field, value := range reflect.ValueOf(rules).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		assert.Equal(t, []string{key}, value.Interface(), "add a row for %s to ruleKinds", field.Name)
	}
}

func TestCheckRulesNamesEachBadEntry(t *testing.T) {
	type rules = guard.Rules
	for name, c := range map[string]struct {
		allow, ignore rules
		want          []string
	}{
		"empty":        {allow: rules{Read: []string{"a", ""}}, want: []string{"allow.read.1"}},
		"open brace":   {ignore: rules{Write: []string{"${X"}}, want: []string{"ignore.write.0"}},
		"allowed call": {allow: rules{Call: []string{"mount"}}, want: []string{"allow.call.0"}},
		"ignored call": {ignore: rules{Call: []string{"mount"}}},
		"no port":      {allow: rules{Bind: []string{"localhost"}}, want: []string{"allow.bind.0"}},
		"addresses":    {allow: rules{Connect: []string{"localhost:*", "@bus", "./s.sock", "$ADDRESS"}}},
	} {
		assert.Equal(t, c.want, errorKeys(CheckRules(c.allow, c.ignore)), name)
	}
}

func TestEntriesAreExpandedByTheirKind(t *testing.T) {
	in := machine(t)
	require.NoError(t, os.Symlink(in.Home+"/target", in.Repo+"/link"))
	in.Allow = guard.Rules{
		Read: []string{"~/notes", "link"}, Connect: []string{"localhost:$PORT", "@bus", "./s.sock"},
		Signal: []string{"~/name"},
	}
	in.Ignore.Write, in.Kit.Ignore.Write = []string{"out"}, []string{in.Home + "/kit"}
	p, _, err := in.Build()
	require.NoError(t, err)
	assert.Equal(t, guard.Rules{
		Read:    []string{in.Home + "/notes", in.Home + "/target"},
		Connect: []string{"localhost:8080", "@bus", in.Repo + "/s.sock"}, Signal: []string{"~/name"},
	}, p.Grant)
	assert.Equal(t, guard.Rules{Write: []string{in.Repo + "/out", in.Home + "/kit"}}, p.Ignore)
	assert.Contains(t, p.Symlinks, in.Repo+"/link")
	assert.Equal(t, []string{in.Home + "/bin"}, p.Path)
}

func TestAnEntryThatExpandsBadlyIsAnError(t *testing.T) {
	in := machine(t)
	in.Allow = guard.Rules{Write: []string{"$EMPTY"}, Connect: []string{"$PORT"}}
	in.Ignore.Read = []string{"ok", "$UNKNOWN"}
	_, _, err := in.Build()
	assert.Equal(t, []string{"allow.write.0", "allow.connect.0", "ignore.read.1"}, errorKeys(err))
}

func TestOnlyAnAppGetsTheCheckoutAndNobodyTheHome(t *testing.T) {
	in := machine(t)
	in.Sources = []string{in.Home}
	for test, want := range map[bool][]string{false: {in.Repo}, true: {}} {
		in.Test = test
		p, _, err := in.Build()
		require.NoError(t, err)
		assert.Equal(t, want, p.Sources)
	}
}

func TestOnlySourcesAndAllowedFilesAreRecorded(t *testing.T) {
	in := machine(t)
	in.Allow = guard.Rules{Read: []string{"~/read"}, Write: []string{"~/write"}}
	in.Kit.Read, in.Given = []string{in.Home + "/sdk"}, []string{in.Home + "/given"}
	for record, want := range map[bool][]string{false: nil, true: {in.Repo, in.Home + "/read", in.Home + "/write"}} {
		in.RecordFiles = record
		p, _, err := in.Build()
		require.NoError(t, err)
		assert.Equal(t, want, p.Watch)
	}
}

func TestExceptionsAreTheWidestGrantsInTheHome(t *testing.T) {
	in := machine(t)
	in.Allow = guard.Rules{
		Read:  []string{"~/a", "~/a", "~/a/below", "~/w/below", "./in-repo", "../../outside"},
		Write: []string{"~/w", "./in-repo"},
	}
	in.Ordinary = []string{in.Home + "/go"}
	p, exceptions, err := in.Build()
	require.NoError(t, err)
	want := []string{"read " + in.Home + "/a", "write " + in.Home + "/w"}
	assert.Equal(t, want, exceptions)
	assert.Contains(t, p.Grant.Read, in.Home+"/go")
}

func TestAFileThatIsReadableOnPurposeIsNotHidden(t *testing.T) {
	in := machine(t)
	in.Allow.Read = []string{"~/.npmrc"}
	in.Kit.Hidden = []string{in.Home + "/.npmrc", in.Repo + "/.npmrc", in.Home + "/.git"}
	p, _, err := in.Build()
	require.NoError(t, err)
	assert.Equal(t, []string{in.Home + "/.git", in.Home + "/HEAD"}, p.Hidden)
}

func TestMapStringsChangesEveryStringOfACopy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := rapid.Make[*decision.Policy]().Draw(t, "policy")
		encode := func(p *decision.Policy) string {
			data, err := json.Marshal(p)
			require.NoError(t, err)
			return string(data)
		}
		before := encode(original)
		marked := MapStrings(original, func(text string) string { return "marked:" + text })
		assert.Equal(t, before, encode(original))
		assert.Equal(t, original, MapStrings(marked, func(text string) string { return text[len("marked:"):] }))
	})

	rule := decision.Rule{Path: "a", Program: guard.Program{Run: []string{"b"}, Pins: map[string]string{"c": "d"}}}
	want := decision.Rule{Path: "A", Program: guard.Program{Run: []string{"B"}, Pins: map[string]string{"C": "D"}}}
	assert.Equal(t, &want, MapStrings(&rule, strings.ToUpper))
	assert.Equal(t, []string{"b"}, rule.Run)
}
