package verbs

import (
	"context"
	"errors"
	"slices"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/selfcheck"
)

// Check is a flag of [Caller.Doctor].
var Check = Flag{
	Name: "--check", Variable: "SCRATCH_CHECK",
	Help: "commit real accidents against a stand-in home, and show which are blocked and named",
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
