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
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/shim"
)

// otherRunner runs a runner that is not go test. The runner and all its tests are guarded together, in one cell.
type otherRunner struct {
	spec Spec
	box  *sandbox.Sandbox
	// leased is the spec's Lease, written as runners name their tests.
	leased []string
	cmd    command.Cmd
}

func (o *otherRunner) find(context.Context) (sandbox.Additions, error) {
	var errs []error
	for i, entry := range o.spec.Lease {
		file, test, single := strings.Cut(entry, "::")
		file = path.Clean(strings.TrimSuffix(filepath.ToSlash(file), "..."))
		errs = append(errs, keyerr.At(findTest(fspath.Abs(o.box.Spec.Repo, file), test), "lease", strconv.Itoa(i)))
		if single {
			file += "::" + test
		}
		o.leased = append(o.leased, file)
	}
	return sandbox.Additions{Sources: []string{o.box.Checkout()}, Vars: o.box.RunnerVars()}, errors.Join(errs...)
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

func (o *otherRunner) prepare() error {
	args, err := expand.Command(o.spec.Run, o.box.Vars.Lookup)
	if err == nil {
		args, err = expand.AppendArgs(args, o.spec.Args)
	}
	if err != nil {
		return keyerr.At(err, "run")
	}
	o.cmd, err = o.command(args)
	o.cmd.Stdout, o.cmd.Stderr = o.spec.Stdout, o.spec.Stderr
	return err
}

func (o *otherRunner) run(ctx context.Context) (command.Result, error) { return o.box.Run(ctx, o.cmd) }

func (o *otherRunner) follow() (stop func()) { return func() {} }

func (o *otherRunner) collect(_ context.Context, r *report, result command.Result, failure error) error {
	violations, omitted := o.box.Violations()
	noted := slices.Clone(result.Noted)
	for i, v := range noted {
		noted[i] = o.box.Advise(v, o.box.Cell.Dir)
	}
	r.addViolations(violations, omitted)
	r.addLists(noted, o.box.Cell.Left(result.Written))
	r.addRefused(result.IgnoredCount, result.Looks)
	var withheld []string
	if failure != nil {
		withheld = o.box.Cell.Withheld()
	}
	if failure != nil && len(violations)+omitted == 0 {
		r.addIgnored("the suite", result.Ignored)
	}
	r.addNotices("the suite", result.Leftovers, withheld)
	return errors.Join(failure, o.spec.setupError("test", shim.Stranded(o.box.Cell.Dir)))
}
