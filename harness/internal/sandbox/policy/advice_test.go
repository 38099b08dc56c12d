//go:build linux

package policy

import (
	"flag"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// An attempt is one access, with the facts that a backend would add.
type attempt struct {
	tried guard.Violation
	judge func(*decision.Policy) decision.Verdict
}

func (a attempt) violation(p *decision.Policy) guard.Violation {
	v, verdict := a.tried, a.judge(p)
	v.Reason, v.Class, v.Fix = verdict.Reason, verdict.Class, guard.Fix{Program: verdict.Wanted}
	return v
}

func fileAttempt(op guard.Op, path string, via ...string) attempt {
	info, err := os.Stat(path)
	a := decision.FileAccess{Op: op, Path: path, Open: op != guard.Stat, Missing: err != nil, IsDir: fspath.IsDir(path)}
	a.Via = via
	a.Executable = err == nil && !a.IsDir && info.Mode()&0o100 != 0
	if err != nil && op != guard.Write {
		a.Fails = syscall.ENOENT
	} else if a.IsDir && op == guard.Write {
		a.Fails = syscall.EISDIR
	}
	violation := guard.Violation{Op: op, Target: path}
	return attempt{violation, func(p *decision.Policy) decision.Verdict { return p.File(a) }}
}

func netAttempt(a decision.NetAccess) attempt {
	tried := guard.Violation{Op: a.Op, Target: a.Target()}
	return attempt{tried, func(p *decision.Policy) decision.Verdict { return p.Net(a) }}
}

func execAttempt(path string, args ...string) attempt {
	a := decision.ExecAccess{
		Path: path, Args: args, From: guard.FromTests, Env: []string{"A=b"},
		Resolve: func(arg string) string { return arg }, Digest: fspath.Digest,
	}
	tried := guard.Violation{Op: guard.Exec, Target: path, Args: args}
	return attempt{tried, func(p *decision.Policy) decision.Verdict { return p.Exec(a) }}
}

// furnished returns a machine with files in every kind of place, and every access that the tests choose from.
func furnished(t *testing.T) (in Inputs, all []attempt) {
	in = machine(t)
	checkout, top := in.Repo, filepath.Dir(in.Home)
	in.Repo, in.Own = checkout+"/module", []string{top + "/own"}
	in.Sources = []string{in.Repo}
	dirs := []string{in.Home, in.Home + "/.ssh", in.Home + "/bin", checkout, checkout + "/.git", in.Repo, top + "/opt"}
	for _, dir := range append(dirs, in.Own...) {
		require.NoError(t, os.MkdirAll(dir, 0o700))
		paths := []string{dir, dir + "/s.sock"}
		for _, name := range []string{"data", "data-123", "$a ~", "tool"} {
			mode := map[bool]os.FileMode{false: 0o600, true: 0o700}[name == "tool"]
			require.NoError(t, os.WriteFile(dir+"/"+name, nil, mode))
			paths = append(paths, dir+"/"+name)
		}
		for _, name := range []string{"new", "data-4567", "98765", "tmp.aB3dE6gH9j", "d*", "a**b"} {
			paths = append(paths, dir+"/"+name)
		}
		for _, path := range paths {
			for _, op := range []guard.Op{guard.Read, guard.Stat, guard.Write} {
				all = append(all, fileAttempt(op, path))
			}
		}
		all = append(all, execAttempt(dir+"/tool", dir+"/tool", "x"), execAttempt(dir+"/tool", "alias"),
			netAttempt(decision.NetAccess{Op: guard.Connect, Socket: dir + "/s.sock", Holder: decision.Stranger}))
	}
	all = append(all, fileAttempt(guard.Read, "/"), fileAttempt(guard.Read, "/proc/self/environ"))
	for _, host := range []string{"127.0.0.1", "[::1]", "0.0.0.0", "[::]", "192.0.2.1"} {
		for _, port := range []string{"53", "5432", "41234"} {
			address := netip.MustParseAddrPort(host + ":" + port)
			all = append(all, netAttempt(decision.NetAccess{Op: guard.Bind, Addr: address, Listen: true}))
			for _, holder := range []decision.Holder{decision.Nobody, decision.Tree, decision.Stranger} {
				all = append(all, netAttempt(decision.NetAccess{Op: guard.Connect, Addr: address, Holder: holder}))
			}
		}
	}
	signal := func(p *decision.Policy) decision.Verdict { return p.Signal("sshd") }
	return in, append(all, attempt{guard.Violation{Op: guard.Signal, Target: "sshd"}, signal})
}

// withFixes builds the policy of a run that has taken the advice.
func withFixes(t require.TestingT, in Inputs, fixes ...guard.Fix) *decision.Policy {
	var programs []guard.Program
	lease := false
	for _, fix := range fixes {
		in.Allow, in.Ignore = mergeRules(in.Allow, fix.Allow), mergeRules(in.Ignore, fix.Ignore)
		lease = lease || fix.Lease != ""
		if fix.Program != nil {
			rule := *fix.Program
			rule.Run = slices.Clone(rule.Run)
			rule.Run[0] = fspath.Tilde(rule.Run[0], in.Home)
			require.NoError(t, guard.CheckShape(rule.Run))
			programs = append(programs, rule)
		}
	}
	require.NoError(t, CheckRules(in.Allow, in.Ignore))
	inventory, err := shim.Find(programs, map[string]string{"PATH": in.Vars["PATH"]}, in.Repo)
	require.NoError(t, err)
	in.Programs = inventory.Files
	p, _, err := in.Build()
	require.NoError(t, err)
	p.Lease, p.Programs = lease, inventory.Rules
	return p
}

func TestAdviceClearsWhatWasSeenAndAllowsNoHarm(t *testing.T) {
	base, all := furnished(t)
	rapid.Check(t, func(t *rapid.T) {
		in := base
		in.Test = rapid.Bool().Draw(t, "test")
		strict := withFixes(t, in)
		in.Learn = in.Test && rapid.Bool().Draw(t, "learn")
		first := withFixes(t, in)
		seen := rapid.SliceOfN(rapid.IntRange(0, len(all)-1), 1, 60).Draw(t, "seen")
		var fixes []guard.Fix
		for _, i := range seen {
			if v := all[i].violation(first); v.Reason != "" {
				fixes = append(fixes, in.Advise(first, v).Fix)
			}
		}
		in.Learn = false
		next := withFixes(t, in, fixes...)
		for i, a := range all {
			was, now := a.violation(strict), a.judge(next)
			if was.Class == guard.Harmful {
				require.NotZero(t, now.Errno, "%s is allowed by %+v", was.What(), next.Grant)
			}
			// To ignore a write to the home's own directory would be to ignore all of the home.
			if slices.Contains(seen, i) && (was.Op != guard.Write || was.Target != in.Home) {
				require.Empty(t, now.Reason, "%s, with %+v and %+v", was.What(), next.Grant, next.Ignore)
			}
		}
		require.NotEmpty(t, next.File(decision.FileAccess{Op: guard.Read, Path: in.Home + "/.other/key"}).Reason)
		for _, dir := range []string{in.Repo, filepath.Dir(in.Repo), filepath.Dir(in.Home) + "/opt"} {
			for _, op := range []guard.Op{guard.Read, guard.Stat, guard.Write} {
				for _, path := range []string{dir, dir + "/data", dir + "/new"} {
					permitted := fileAttempt(op, path, in.Home+"/.other/link").judge(next).Errno == 0
					require.False(t, permitted, "%s %s through a link, with %+v", op, path, next.Grant)
				}
			}
		}
	})
}

func TestTheAdviceForAnUnlistedAccessGivesItTheAnswerOfStandard(t *testing.T) {
	in, all := furnished(t)
	in.Test = true
	strict, unlisted := withFixes(t, in), 0
	for _, a := range all {
		if v := a.violation(strict); v.Class == guard.Unlisted {
			unlisted++
			fix := in.Advise(strict, v).Fix
			standard := *strict
			standard.Strictness = guard.Standard
			next := a.judge(withFixes(t, in, fix))
			assert.Empty(t, next.Reason, "%s, with %+v", v.What(), fix)
			assert.Equal(t, a.judge(&standard).Errno, next.Errno, "%s, with %+v", v.What(), fix)
		}
	}
	assert.Greater(t, unlisted, 50)
}

func TestHarmGetsANarrowIgnoreThatHoldsElsewhere(t *testing.T) {
	in, _ := furnished(t)
	in.Test = true
	p := withFixes(t, in)
	dial := func(address string) attempt {
		return netAttempt(decision.NetAccess{Op: guard.Connect, Addr: netip.MustParseAddrPort(address)})
	}
	for _, c := range []struct {
		attempt
		want guard.Rules
	}{
		{fileAttempt(guard.Read, in.Home+"/.ssh"), guard.Rules{List: []string{"~/.ssh"}}},
		{fileAttempt(guard.Read, in.Home+"/.ssh/data-123"), guard.Rules{Read: []string{"~/.ssh/data-123"}}},
		{fileAttempt(guard.Write, in.Home+"/app-4711.log"), guard.Rules{Write: []string{"~/app-*.log"}}},
		{fileAttempt(guard.Write, in.Home+"/4711"), guard.Rules{Write: []string{"~/4711"}}},
		{fileAttempt(guard.Write, in.Home+"/*"), guard.Rules{}},
		{fileAttempt(guard.Write, in.Repo+"/data"), guard.Rules{Write: []string{"./data"}}},
		{fileAttempt(guard.Write, in.Home+"/repo/data"), guard.Rules{Write: []string{"../data"}}},
		{dial("192.0.2.1:53"), guard.Rules{Connect: []string{"*:53"}}},
		{dial("127.0.0.1:5432"), guard.Rules{Connect: []string{"127.0.0.1:5432"}}},
		{dial("[::1]:41234"), guard.Rules{Connect: []string{"[::1]:32768-65535"}}},
	} {
		assert.Equal(t, guard.Fix{Ignore: c.want}, in.Advise(p, c.violation(p)).Fix, c.tried.What())
	}
	assert.Equal(t, []string{"mount"}, in.Advise(p, guard.Violation{Op: guard.Call, Target: "mount"}).Fix.Ignore.Call)
	assert.Error(t, CheckRules(guard.Rules{Connect: []string{"*:53"}}, guard.Rules{}))
	assert.Error(t, CheckRules(guard.Rules{}, guard.Rules{Connect: []string{"*:*"}}))
}

func TestWhatAToolchainMendsIsUnlisted(t *testing.T) {
	in := machine(t)
	in.Test = true
	p := withFixes(t, in)
	v := in.Advise(p, fileAttempt(guard.Read, in.Home+"/go/pkg/mod/cache").violation(p))
	assert.Equal(t, guard.Fix{Toolchain: "go"}, v.Fix)
	assert.Equal(t, guard.Unlisted, v.Class)

	v = fileAttempt(guard.Read, in.Home+"/.ssh/key").violation(p)
	v.Process = "java"
	assert.Equal(t, guard.Harmful, in.Advise(p, v).Class)
}

func TestRandomPartsOfANameBecomeWildcards(t *testing.T) {
	for name, want := range map[string]string{
		"go-build1234567": "go-build*", "tmp.aB3dE6gH9j": "tmp.*", "tmpx_9kqw2a.json": "tmp*.json",
		"app-x7KQ2p": "app-*", "job-123e4567-e89b-12d3-a456-426614174000.log": "job-*.log",
		"a.1234.5678.tmp": "a.*.tmp",
		"config.json":     "config.json", "MyProject": "MyProject", "python3.12": "python3.12",
	} {
		assert.Equal(t, want, globName(name))
	}
}

func TestTheNameOfATemporaryFileBecomesOnePattern(t *testing.T) {
	const lower, upper = "abcdefghijklmnopqrstuvwxyz0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		pattern, letters string
		length, percent  int
	}{
		{"app-*", lower + "_", 8, 100}, {"app-*.sqlite", lower + "_", 8, 100}, {"app_*.json", lower + "_", 8, 90},
		{"app.*", lower + upper, 6, 98}, {"app.*", lower + upper, 10, 99}, {"app*", lower + upper, 6, 95},
		{"app*", "0123456789", 10, 100},
	} {
		name := func() string {
			part := make([]byte, c.length)
			for i := range part {
				part[i] = c.letters[random.IntN(len(c.letters))]
			}
			return "/" + strings.Replace(c.pattern, "*", string(part), 1)
		}
		covered := 0
		for range 500 {
			if fspath.CoveredByAny(name(), []string{"/" + globTemporaryName(name()[1:])}) {
				covered++
			}
		}
		assert.GreaterOrEqual(t, covered/5, c.percent, c)
	}
	for name := range strings.FieldsSeq(".settings .gitconfig.lock google-chrome my_application .python3 backups") {
		assert.Equal(t, name, globTemporaryName(name))
	}

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/app-wxs9l123", nil, 0o600))
	assert.Equal(t, dir+"/app-*", globTemporary(dir+"/app-d1yjdll7"))
	require.NoError(t, os.WriteFile(dir+"/app-notes", nil, 0o600))
	assert.Equal(t, dir+"/app-d1yjdll7", globTemporary(dir+"/app-d1yjdll7"))
}
