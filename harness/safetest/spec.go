package safetest

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/stack/pool"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/gotest"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// Spec describes a guarded test run. The zero value runs ./... in the working directory.
type Spec struct {
	// Name is the name of a suite that has a test runner other than go test. It is empty for Go tests.
	Name string
	// Run is the command of that test runner. Default: go test.
	Run []string
	// Repo is where relative paths start and the tests run. Default: the working directory.
	Repo string
	// Dir is where go test runs if Args name packages. If no package is named and Repo is not in a module, the module
	// that holds Dir is tested. Default: Repo.
	Dir string
	// Packages are the Go packages to test, unless Args names some. Default: ./...
	Packages []string
	// Modules are the directories of the Go modules to test, or the one word "all" for every module in Repo that has
	// tests. Packages applies only to Repo's own module, and packages in Args override both fields. Default: Repo's own
	// module.
	Modules []string
	// Args go to go test, or to the end of Run. They are never expanded.
	Args []string

	// Needs are apps that the tests use, such as a database. The tests get their addresses, as $DB_DSN, also in Env.
	// Each Go package sees the apps as they were when first ready, and shares them with no other running package.
	// One without a Repo, Base, Keep, Fallback or Runner has that of this spec.
	Needs []harness.Spec

	// Policy says what tests may do without being listed. Default: SCRATCH_POLICY; else guard.Strict if
	// Lease or Programs is set, since only that policy reads them; else guard.Standard.
	Policy guard.Strictness
	// Learn enforces guard.Standard, and reports in a harness.Learned event what Policy would have refused.
	// Only harmful accesses fail the run. It needs a guard level that reports, and is never cached.
	Learn bool
	// Sources are more readable source roots. They expand from the caller's environment variables.
	Sources []string
	// Lease lists who may listen on loopback: go patterns (./desk, ./...),
	// single Go tests (./desk::TestApprove), or for another runner files,
	// directories, single pytest tests (tests/test_desk.py::test_approve) and "...".
	Lease []string
	// Programs is the inventory of what tests may start.
	Programs []guard.Program

	// Env, Pass, Toolchains, Guard, Fallback, Allow and Ignore are as in harness.Spec.
	Env             map[string]string
	Pass            []string
	Toolchains      []string
	Guard, Fallback guard.Level
	Allow, Ignore   guard.Rules

	// EnvDefaults is as in harness.Spec.
	EnvDefaults map[string]string

	// Base is the directory that holds the root. Default: SCRATCH_BASE, else [harness.BaseInMemory] where
	// the machine has room, else [harness.Base].
	Base string
	// Keep says when the root stays after the run. Default: SCRATCH_KEEP, else never.
	Keep harness.Keep
	// Go is the go command for Go tests, as a path or a name on PATH. It is used as it is, whatever toolchain
	// go.mod names. Default: UNIT_GO, else go.
	Go string

	// Stdout and Stderr receive the runner's output. Default: it is discarded.
	Stdout, Stderr *os.File
	// Progress receives the guard's level, notices, violations as they happen, what the tests left behind, and the
	// step "test". Calls never overlap.
	Progress func(harness.Event)
	// Runner starts the runner's process. Default: command.Supervised.
	Runner command.Runner
}

// Check reports every error in the spec that can be found without reading a file, as joined [harness.ConfigError]
// values.
func (s Spec) Check() error {
	_, strictness := guard.ParseStrictness(string(s.Policy))
	errs := []error{s.sandboxSpec().Check(), keyerr.At(strictness, "policy"), keyerr.At(checkWords(s.Run), "run")}
	if s.Go != "" && len(s.Run) > 0 {
		errs = append(errs, errors.New("the fields Go and Run are both set, but Go is only for go test"))
	}
	each := func(key string, entries []string, check func(string) error) {
		for i, entry := range entries {
			err := errors.New("the entry is empty")
			if entry != "" {
				err = check(entry)
			}
			errs = append(errs, keyerr.At(err, key, strconv.Itoa(i)))
		}
	}
	each("sources", s.Sources, func(entry string) error { return checkWords([]string{entry}) })
	each("lease", s.Lease, s.checkLease)
	each("packages", s.Packages, func(entry string) error {
		if strings.HasPrefix(entry, "-") {
			return fmt.Errorf("%q is a flag, not a package; give flags after --", entry)
		}
		return nil
	})
	each("modules", s.Modules, func(entry string) error {
		switch {
		case len(s.Run) > 0:
			return errors.New("the fields Modules and Run are both set, but Modules is only for go test")
		case entry == gotest.AllModules && len(s.Modules) > 1:
			return errors.New("all cannot be one of a list; for a folder of that name, write ./all")
		}
		return nil
	})
	for i, rule := range s.Programs {
		errs = append(errs, s.checkProgram(rule, s.Programs[:i]))
	}
	group, needsErr := s.compileNeeds(nil)
	if needsErr == nil && group != nil {
		errs = append(errs, s.checkAddresses(pool.Outline(group)))
	}
	return errors.Join(event.ConfigErrors(s.Name, errors.Join(errs...)), needsErr)
}

func checkWords(words []string) error {
	_, err := expand.Command(words, expand.AnyName)
	return err
}

func (s Spec) checkLease(entry string) error {
	where, test, single := strings.Cut(entry, "::")
	switch {
	case !single:
	case where == "" || test == "":
		return fmt.Errorf("%q needs a package or file before :: and a test after it", entry)
	case s.Name != "" || len(s.Run) > 0:
	case strings.Contains(test, "/"):
		return fmt.Errorf("%q names a subtest; a lease is for a whole top-level test", entry)
	case gotest.TestKind(test) == "" || test == "TestMain":
		const advice = "for TestMain, lease the package"
		return fmt.Errorf("%q is not the name of a test, benchmark, fuzz test or example; %s", test, advice)
	}
	return nil
}

func (s Spec) checkProgram(rule guard.Program, earlier []guard.Program) error {
	var errs []error
	add := func(err error, key ...string) {
		errs = append(errs, keyerr.At(err, append([]string{"programs", rule.Name}, key...)...))
	}
	named := func(name string) func(guard.Program) bool {
		return func(p guard.Program) bool { return p.Name == name }
	}
	switch {
	case rule.Name == "" || rule.Name == guard.FromTests:
		add(fmt.Errorf("a rule cannot have the name %q", rule.Name))
	case slices.ContainsFunc(earlier, named(rule.Name)):
		add(errors.New("another rule has this name"))
	}
	add(guard.CheckShape(rule.Run), "run")
	add(checkWords(rule.Run), "run")
	runsFixture := len(rule.Run) > 0 && rule.Run[0] == guard.FixtureScript
	if runsFixture && rule.SHA256 == "" && rule.Pins[guard.FixtureScript] == "" {
		add(errors.New("a script that a test writes needs a sha256 pin"), "run")
	}
	if rule.SHA256 != "" {
		add(checkDigest(rule.SHA256), "sha256")
	}
	for _, file := range slices.Sorted(maps.Keys(rule.Pins)) {
		add(checkDigest(rule.Pins[file]), "sha256", file)
		endsInFile := func(word string) bool { return strings.HasSuffix(word, file) }
		if file == guard.FixtureScript && !slices.ContainsFunc(rule.Run, endsInFile) {
			add(fmt.Errorf("the rule has no %s to pin", file), "sha256", file)
		}
	}
	for i, from := range rule.From {
		if from != guard.FromTests && !slices.ContainsFunc(s.Programs, named(from)) {
			err := fmt.Errorf("there is no rule %q; name another rule, or %s", from, guard.FromTests)
			add(err, "from", strconv.Itoa(i))
		}
	}
	for i, name := range rule.Pass {
		if name == "" || strings.Contains(name, "=") || name != "*" && strings.Contains(name, "*") {
			add(fmt.Errorf(`%q is neither the name of a variable nor "*"`, name), "pass", strconv.Itoa(i))
		}
	}
	return errors.Join(errs...)
}

func checkDigest(digest string) error {
	if digest == guard.AnyDigest {
		return nil
	}
	if sum, err := hex.DecodeString(digest); err != nil || len(sum) != 32 {
		return fmt.Errorf("%.70q is not a SHA-256 of 64 hex digits, as sha256sum prints it, or any", digest)
	}
	return nil
}
