package safetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// otherRunner guards a runner that is not go test, as one tree in the model cell.
type otherRunner struct {
	*run
	args []string
	// leased is the spec's Lease, spelled as runners name their tests.
	leased []string
}

func (o *otherRunner) find(context.Context) error {
	var faults []error
	for i, entry := range o.Lease {
		file, test, single := strings.Cut(entry, "::")
		file = path.Clean(strings.TrimSuffix(filepath.ToSlash(file), "..."))
		faults = append(faults, keyerr.At(findTest(fspath.Abs(o.Repo, file), test), "lease", strconv.Itoa(i)))
		if single {
			file += "::" + test
		}
		o.leased = append(o.leased, file)
	}
	return o.configErrors(errors.Join(faults...))
}

// findTest checks that a file, and in it a pytest function or class, exists.
func findTest(file, test string) error {
	if _, err := os.Stat(file); err != nil || test == "" {
		return err
	}
	if filepath.Ext(file) != ".py" {
		return errors.New("only pytest says which test is running; lease the whole file")
	}
	source, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	test, _, _ = strings.Cut(test, "[")
	has := func(pattern string) bool { return regexp.MustCompile("(?m)" + pattern).Match(source) }
	for name := range strings.SplitSeq(test, "::") {
		word := regexp.QuoteMeta(name)
		defined, assigned := `\b(def|class)\s+`+word+`\s*[(:\[]`, `^\s*`+word+`\s*=`
		imported := `\bimport\s+(\*|(\([^)]*|.*)\b` + word + `\b)`
		switch {
		case !has(defined) && !has(assigned) && !has(imported):
			return fmt.Errorf("%s has no test %s", file, name)
		case !has(`\bclass\s+` + word + `\s*:`), has(`\bsetattr\(|^\s*@(ddt|parameterized)`):
			return nil // its methods may be inherited or generated
		}
	}
	return nil
}

func (o *otherRunner) prepare(ctx context.Context) error {
	vars, err := o.makePlan(ctx, groundwork{sources: []string{fspath.Checkout(o.Repo, fspath.RealHomes())}, vars: o.pytestVars})
	if err != nil {
		return err
	}
	// The runner is found on the whole PATH, whatever its tests get.
	p := &o.plan.Policy
	dirs := slices.DeleteFunc(slices.Clone(p.Path), func(dir string) bool { return dir == p.Shims })
	if o.args, err = expand.Words(o.Run, vars.Lookup); err == nil {
		o.args[0], err = fspath.LookPath(fspath.Tilde(o.args[0], fspath.Home()), strings.Join(dirs, string(filepath.ListSeparator)), o.Repo)
	}
	if err != nil {
		return o.configErrors(keyerr.At(err, "run"))
	}
	route := fspath.Follow(o.args[0])
	p.Suite, p.Self, p.Watch = o.Repo, route.Path, nil
	p.Grant.Read, p.Ways = append(p.Grant.Read, route.Path), append(p.Ways, route.Via...)
	p.Lease, p.LeasedTests = slices.Contains(o.leased, "."), o.leased
	return o.setupError("root", o.plan.linkShims())
}

// pytestVars go to every runner, as any may start pytest.
func (o *otherRunner) pytestVars(fixture string) map[string]string {
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'" }
	return map[string]string{
		"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
		// With this root, pytest's names for tests are those of `lease`.
		"PYTEST_ADDOPTS": quote("--rootdir="+o.Repo) + " -o " + quote("cache_dir="+filepath.Join(fixture, ".pytest_cache")),
	}
}

func (o *otherRunner) test(ctx context.Context) ([]outcome, error) {
	p := &o.plan.Policy
	result, err := o.supervise(ctx, command.Cmd{Args: slices.Concat(o.args, o.Args), Env: p.Env, Policy: p, Guard: o.status})
	found := outcome{Cell: o.plan.Cell}
	if found.add(result); err != nil {
		found.Withheld = o.plan.withheld()
	}
	return []outcome{found}, err
}

func (o *otherRunner) lease(_ outcome, v guard.Violation) string {
	if v.Test == "" {
		return "..."
	}
	return v.Test
}
