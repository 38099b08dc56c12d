package verbs

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/safetest"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/selfcheck"
	"github.com/scratchkit/scratchkit/magefiles/project"
	"github.com/scratchkit/scratchkit/ports"
)

// Doctor checks the machine and the project, and reports every fault at once.
func (c Caller) Doctor(ctx context.Context) error {
	return c.runPlain(ctx, "doctor", func(ctx context.Context, out *console.Console) error {
		check, err := c.Switch(checkFlag)
		if err != nil {
			return err
		}
		machineErr := errors.Join(checkGuard(ctx, out), checkBase(out))
		err = errors.Join(machineErr, checkRegistry(ctx, out, c.projectDir()), checkConfig(ctx, out, c.Dir))
		if check && machineErr != nil {
			out.Printf("check: not run, as it needs the guard and the base")
		} else if check {
			err = errors.Join(err, checkAccidents(ctx, out))
		}
		if err == nil {
			out.Printf("no faults found")
		}
		return err
	})
}

func checkGuard(ctx context.Context, out *console.Console) error {
	status, err := command.Choose(ctx, guard.Auto)
	if err != nil {
		out.Printf("guard: the level asked for is not available")
		return &harness.ConfigError{Err: err}
	}
	out.Guard(status)
	if status.Can().SeeAllCalls {
		out.Printf("  seccomp user notification works, so every violation is blocked and named")
	} else if !status.Accepted {
		out.Printf("  apps, their suites and exec run only if scratch.yaml has: fallback: %s", status.Level)
		out.Printf("  services need no such line, and unit tests get level hook if their runner can be hooked")
	}
	if status.LandlockABI > 0 {
		out.Printf("  Landlock ABI %d", status.LandlockABI)
	}
	if level := os.Getenv("SCRATCH_GUARD"); level != "" {
		out.Printf("  SCRATCH_GUARD=%s", level)
	}
	return nil
}

func checkBase(out *console.Console) error {
	base, err := harness.DiagnoseBase()
	if err != nil {
		out.Printf("base: not usable")
		return err
	}
	out.Printf("base: %s", base)
	if inMemory, whyNot := harness.BaseInMemory(); whyNot == nil {
		out.Printf("  tests run in memory, in %s", inMemory)
	} else if os.Getenv("SCRATCH_BASE") == "" {
		out.Printf("  tests run there too, because %v", whyNot)
	}
	roots, err := harness.List()
	count := map[harness.State]int{}
	for _, r := range roots {
		count[r.State]++
	}
	out.Printf("roots: %d live, %d stale, %d kept", count[harness.Live], count[harness.Stale], count[harness.Kept])
	for _, r := range roots {
		if r.State == harness.Stale {
			out.Printf("  stale: %s; the next run or sweep removes it", r.Path)
		}
	}
	return err
}

func checkRegistry(ctx context.Context, out *console.Console, dir string) error {
	registry, err := ports.Find(dir)
	if err != nil {
		out.Printf("registry: has faults")
		return &harness.ConfigError{Err: err}
	}
	out.Printf("%s", registryLine(registry))
	showConflicts(ctx, out, registry, inspect(ctx, registry.Entries))
	return checkEntries(out, registry, dir)
}

func checkConfig(ctx context.Context, out *console.Console, dir string) error {
	p, err := project.Load(dir)
	if err == nil {
		err = errors.Join(p.Diagnose(ctx), checkTests(ctx, p))
		showMissing(out, p)
	}
	switch {
	case err != nil:
		out.Printf("config: has faults")
	case p.File == "":
		out.Printf("config: no scratch.yaml in %s or above; scratch init writes one", p.Dir)
	default:
		out.Printf("config: %s (apps: %s; suites: %s)", p.File, orDash(strings.Join(p.Apps(), ", ")),
			orDash(strings.Join(p.Suites(), ", ")))
	}
	return err
}

func checkTests(ctx context.Context, p *project.Project) error {
	var errs []error
	for _, name := range append(p.Suites(), "") {
		if spec, err := testSpec(p, name); err == nil { // Project.Diagnose has reported any error
			errs = append(errs, p.LocateTest(safetest.Diagnose(ctx, spec)))
		}
	}
	return errors.Join(errs...)
}

// showMissing names the directories and fixtures that are not there. They are not
// errors, because a build may make them before the run needs them.
func showMissing(out *console.Console, p *project.Project) {
	for _, spec := range p.Specs() {
		look := func(path string, key ...string) {
			if path == "" || strings.ContainsAny(path, "$~") { // Only a run can expand the path.
				return
			}
			if !filepath.IsAbs(path) {
				path = filepath.Join(p.Dir, path)
			}
			if _, err := os.Stat(path); err != nil {
				out.Printf("missing: %v", p.LocateApp(&harness.ConfigError{App: spec.Name, Key: key, Err: err}))
			}
		}
		look(spec.Dir, "dir")
		for _, place := range slices.Sorted(maps.Keys(spec.Fixtures)) {
			look(spec.Fixtures[place], "fixtures", place)
		}
		for _, place := range slices.Sorted(maps.Keys(spec.Templates)) {
			look(spec.Templates[place], "templates", place)
		}
	}
}

// checkAccidents shows what becomes of each accident at the level that runs get on this machine.
func checkAccidents(ctx context.Context, out *console.Console) error {
	status, err := command.Choose(ctx, guard.Auto)
	if err != nil {
		return err
	}
	outcomes, err := selfcheck.Run(ctx, status)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, o := range outcomes {
		rows = append(rows, []string{"  " + o.Accident, describeOutcome(o)})
	}
	out.Printf("check: %s at guard level %s, against a stand-in home and servers of its own",
		console.Count(len(outcomes), "accident"), status.Level)
	out.Table(rows)
	return judgeOutcomes(status.Level, outcomes)
}

func judgeOutcomes(level guard.Level, outcomes []selfcheck.Outcome) error {
	if !slices.ContainsFunc(outcomes, func(o selfcheck.Outcome) bool { return o.NotTried == "" }) {
		return Usage("no accident could be tried on this machine, so the check says nothing about the guard")
	}
	var faults []error
	for _, o := range outcomes {
		if o.Fault {
			faults = append(faults, Usage("guard level %s does less on this machine than it promises: %s: %s",
				level, o.Accident, describeOutcome(o)))
		}
	}
	return errors.Join(faults...)
}

func describeOutcome(o selfcheck.Outcome) string {
	switch {
	case o.NotTried != "":
		return "not tried, as it fails even without the guard: " + o.NotTried
	case !o.Prevented:
		return "NOT BLOCKED"
	case o.ByEnvironment:
		return "prevented by the built environment"
	case o.Named:
		return "blocked and named"
	}
	return "blocked, but not named"
}
