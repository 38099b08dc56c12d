//go:build integration && linux

package front

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestDoctorCheckShowsWhatEachLevelDoesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	const named, silent, free = "blocked and named", "blocked, but not named", "NOT BLOCKED"
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Env["SCRATCH_KEEP"], w.Env["SCRATCH_POLICY"] = "1", "strict" // neither applies to the check
		before := w.Snapshot()
		for level, want := range map[string]struct{ files, others string }{
			"kernel": {named, named}, "landlock": {silent, "(" + silent + "|" + free + ")"}, "env": {free, free},
		} {
			w.Env["SCRATCH_GUARD"] = level
			table := w.Scratch("doctor", "--check").Expect(0, "9 accidents at guard level "+level, "no faults").Stdout
			for accident, outcome := range map[string]string{
				"from the environment": "prevented by the built environment",
				`through \$HOME`:       "prevented by the built environment",

				"read a file in the home": want.files, "overwrite a file in the home": want.files,
				"delete a file in the home": want.files, "in the checkout": want.files,
				"TCP server": want.others, "Unix socket": want.others, "another's process": want.others,
			} {
				assert.Regexp(t, "(?m)"+accident+" +"+outcome+"$", table)
			}
			w.AssertUnchanged(before)
			w.AssertNothingLeft()
		}
	})
}

func TestDoctorChecksOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Scratch("doctor").Expect(0).Lacks("accidents")
	w.Run(world.MageBin(t), "scratch:doctor", "--", "--check").Expect(0, "blocked and named")
	w.Env["SCRATCH_CHECK"] = "1"
	w.Run(world.MageBin(t), "scratch:doctor").Expect(0, "blocked and named")
	w.Env["SCRATCH_CHECK"] = "perhaps"
	w.Scratch("doctor").Expect(2, `SCRATCH_CHECK is "perhaps"`)
	w.Env["SCRATCH_GUARD"], w.Env["SCRATCH_CHECK"] = "strong", "1"
	w.Scratch("doctor").Expect(2, "check: not run", `"strong" is not a guard level`)
}
