package safetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// runOther runs a runner that is not go test. The runner and all its tests are guarded together, in one cell.
func (r *run) runOther(ctx context.Context) error {
	leased, err := r.leasedTests()
	if err != nil {
		return event.ConfigErrors(r.spec.Name, err)
	}
	const who = "the suite"
	_, err = sandbox.Run(ctx, sandbox.Job{
		Spec: r.box, Who: who, Words: r.spec.Run, Args: r.spec.Args, Leased: leased,
		Start: func(ctx context.Context, cmd command.Cmd) (command.Result, error) {
			if r.dryRun {
				return command.Result{}, nil
			}
			r.begin()
			cmd.Stdout, cmd.Stderr = r.spec.Stdout, r.spec.Stderr
			result, err := command.Run(ctx, r.runner, cmd)
			r.noticeLeftovers(who, result.Leftovers)
			return result, r.failure(ctx, result, err)
		},
	})
	return err
}

// leasedTests returns the spec's Lease, written as runners name their tests.
func (r *run) leasedTests() (leased []string, _ error) {
	var errs keyerr.List
	for i, entry := range r.spec.Lease {
		file, test, single := strings.Cut(entry, "::")
		file = path.Clean(strings.TrimSuffix(filepath.ToSlash(file), "..."))
		errs.Add(findTest(fspath.Abs(r.box.Repo, file), test), "lease", strconv.Itoa(i))
		if single {
			file += "::" + test
		}
		leased = append(leased, file)
	}
	return leased, errs.Err()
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
