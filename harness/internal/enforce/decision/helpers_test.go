package decision_test

import (
	"flag"
	"os"
	"path"
	"testing"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// No file is looked at: these are only names.
const (
	home     = "/home/dev"
	account  = "/var/accounts/dev"
	checkout = home + "/src/app"
	root     = "/tmp/base/test-1"
	self     = "/tmp/build/app.test"
)

func testPolicy() *decision.Policy {
	return &decision.Policy{
		Test: true, Homes: []string{home, account}, Own: []string{root}, Sources: []string{checkout},
		Path: []string{"/usr/bin", home + "/bin"}, Self: self,
		Env: []string{"HOME=" + root + "/home", "PATH=/usr/bin"},
	}
}

func appPolicy() *decision.Policy {
	p := testPolicy()
	p.Test, p.Ports, p.Peers, p.PeerRoots = false, []int{15100}, []int{15200}, []string{"/tmp/base/db-1"}
	return p
}

// The outcomes that are not the reason of a violation.
const (
	allowed = "allowed"
	quiet   = "quietly refused"
)

func outcome(v decision.Verdict) string {
	switch {
	case v.Errno == 0 && v.Reason == "":
		return allowed
	case v.Errno == 0:
		return "reported but not blocked"
	case v.Reason == "":
		return quiet
	}
	return v.Reason
}

// resolve works from the checkout, and knows one symlink out of the fixture root.
func resolve(arg string) string {
	if !path.IsAbs(arg) {
		arg = checkout + "/" + arg
	}
	if arg = path.Clean(arg); arg == root+"/link" {
		return home + "/notes.txt"
	}
	return arg
}

// rule is for a program in /usr/bin.
func rule(name string, run ...string) decision.Rule {
	file := "/usr/bin/" + run[0]
	if run[0] == decision.FixtureScript {
		file = ""
	}
	return decision.Rule{Program: decision.Program{Name: name, Run: run}, Path: file, Found: file}
}

func withRules(rules ...decision.Rule) *decision.Policy {
	p := testPolicy()
	p.Programs = rules
	return p
}

// start is a test starting a program of /usr/bin, or the one at a path.
func start(args ...string) decision.ExecAccess {
	a := decision.ExecAccess{
		Path: args[0], Args: args, Env: testPolicy().Env, From: decision.FromTests,
		Resolve: resolve, Digest: digest,
	}
	if a.OnPath = !path.IsAbs(a.Path); a.OnPath {
		a.Path = "/usr/bin/" + a.Path
	}
	return a
}

func digest(file string) string { return "digest of " + path.Base(file) }
