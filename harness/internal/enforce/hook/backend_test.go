package hook

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// conversation returns a judge, and a function that asks it one question.
func conversation(t *testing.T) (*server, func(question url.Values) string) {
	dir := fspath.Resolve(t.TempDir())
	s, err := serve(backend.Config{OnViolation: func(guard.Violation) {}, Policy: &decision.Policy{
		Test: true, Suite: dir, ScratchHome: filepath.Join(dir, "scratch"),
		Homes: []string{filepath.Join(dir, "big", "home")},
		Own:   []string{filepath.Join(dir, "own"), filepath.Join(dir, "big")},
	}})
	require.NoError(t, err)
	ours, theirs := net.Pipe()
	t.Cleanup(func() { ours.Close() })
	go s.converse(theirs)
	answers := bufio.NewScanner(ours)
	return s, func(question url.Values) string {
		fmt.Fprintln(ours, question.Encode())
		for answers.Scan() && strings.HasPrefix(answers.Text(), "who=") {
			fmt.Fprintln(ours, "test=one&file=one.py&line=7")
		}
		return answers.Text()
	}
}

func aboutFile(use, path string) url.Values {
	return url.Values{"op": {"file"}, "use": {use}, "path": {path}}
}

func TestAViolationIsRefusedAndBlamedOnWhomTheAskerNames(t *testing.T) {
	s, ask := conversation(t)
	assert.Equal(t, url.Values{"permit": s.policy.Own[:1]}.Encode(), ask(url.Values{"op": {"hello"}}),
		"a directory that holds the home gets no permit")
	ask(aboutFile("look", filepath.Join(s.address, trialName)))
	assert.Empty(t, ask(aboutFile("create", filepath.Join(s.policy.Own[0], "file"))))
	secret := filepath.Join(s.policy.Homes[0], "a&b; 100%+")
	assert.Contains(t, ask(aboutFile("alter", secret)), "error=EACCES&")

	require.NoError(t, s.End())
	require.Len(t, s.Findings().Violations, 1)
	v := s.Findings().Violations[0]
	assert.Equal(t, []any{secret, "one", "one.py", 7}, []any{v.Target, v.Test, v.File, v.Line})
	assert.NoDirExists(t, s.address)
}

func TestATreeThatMayHaveGoneUnjudgedFails(t *testing.T) {
	s, _ := conversation(t)
	assert.ErrorContains(t, s.End(), "never asked")

	s, ask := conversation(t)
	assert.Contains(t, ask(aboutFile("look", "relative")), "error=EACCES&")
	assert.ErrorContains(t, s.End(), "not absolute")

	s, ask = conversation(t)
	assert.Contains(t, ask(aboutFile("open", s.policy.Own[0])), "error=EACCES&", "an open needs its flags")
	assert.ErrorContains(t, s.End(), "cannot answer")

	s, _ = conversation(t)
	require.NoError(t, os.Mkdir(filepath.Join(s.address, lostName), 0o700))
	assert.ErrorContains(t, s.End(), "could not reach")
}

func TestOnlyANameThatTheMachineKnowsNeedsNoNameServer(t *testing.T) {
	hosts := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(hosts, []byte("192.0.2.1 DB.test # old.test\n"), 0o600))
	for name, want := range map[string]bool{
		"localhost": true, "app.localhost.": true, "db.TEST": true, "192.0.2.2": true, "old.test": false, "test": false,
	} {
		assert.Equal(t, want, knownWithoutDNS(name, false, hosts), name)
	}
	for address, want := range map[string]bool{"::1": true, "192.0.2.1": true, "192.0.2.2": false} {
		assert.Equal(t, want, knownWithoutDNS(address, true, hosts), address)
	}
}

func TestAChildThatAsksEarlyIsKnownByItsArguments(t *testing.T) {
	const parent, child = 1 << 30, 1<<30 + 1
	f := newFamily()
	f.expect(parent, "1", launch{rule: "first", args: []string{"a"}})
	f.expect(parent, "2", launch{rule: "second", args: []string{"b"}})
	assert.Equal(t, "second", f.launchOf(child, parent, []string{"b"}).rule)
	f.confirm(parent, "1", 0)
	f.confirm(parent, "2", child)
	assert.Equal(t, "second", f.launchOf(child, parent, nil).rule)
	assert.Equal(t, guard.FromTests, f.launchOf(child+1, parent, nil).rule)
}

func TestAProcessDoesNotInheritTheRuleOfAnEarlierOneWithItsID(t *testing.T) {
	const parent, child = 1 << 30, 1<<30 + 1
	f := newFamily()
	f.askers[child] = true
	f.expect(parent, "1", launch{rule: "first"})
	f.started[child] = launch{rule: "replacement"}
	f.confirm(parent, "1", child)
	assert.Equal(t, "replacement", f.launchOf(child, parent, nil).rule)

	f.expect(parent, "2", launch{rule: "second"})
	f.confirm(parent, "2", child)
	assert.Equal(t, "second", f.launchOf(child, parent, nil).rule)
}
