package console

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// mixed returns distinct violations of up to 24 kinds.
func mixed(random *rand.Rand, count int) (all []guard.Violation) {
	reasons := 1 + random.IntN(6)
	for i := range count {
		all = append(all, guard.Violation{
			Op:     []guard.Op{guard.Read, guard.Write}[random.IntN(2)],
			Class:  []guard.Class{guard.Harmful, guard.Unlisted}[random.IntN(2)],
			Reason: fmt.Sprint("reason ", random.IntN(reasons)), Target: fmt.Sprintf("/file%d.txt", i),
			Test: fmt.Sprint("Test", random.IntN(20)), Advice: fmt.Sprintf("Advice %d.\nAdvice for all.", i),
		})
	}
	return all
}

func TestHundredsOfViolationsFitAScreenWithHarmFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		all := mixed(random, 100+random.IntN(400))
		run, out := begin(Subject{})
		run.Failed(violated(all...))
		text := out.String()
		require.LessOrEqual(t, strings.Count(text, "\n"), 40, text)
		require.Equal(t, 1, strings.Count(text, "Advice for all."), text)
		require.Less(t, strings.LastIndex(text, " harmful: "), strings.Index(text, " unlisted: "), text)
		require.Contains(t, text, fmt.Sprintf("  %d are not shown", len(all)-strings.Count(text, "/file")))
	}
}

func TestAShorterReportNamesEveryHarmfulViolation(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for count := 1; count < 100; count++ {
		all := mixed(random, count)
		run, out := begin(Subject{})
		run.Failed(violated(all...))
		for _, v := range all {
			if v.Class == guard.Harmful {
				require.Contains(t, out.String(), v.What())
			}
		}
	}
}

func TestOnlyTheFirstViolationsAreShownAsTheyHappen(t *testing.T) {
	run, out := begin(Subject{})
	for _, v := range mixed(rand.New(rand.NewPCG(5, 6)), 50) {
		run.Progress(harness.Event{Kind: harness.Violated, Violation: v})
	}
	assert.Equal(t, 5, strings.Count(out.String(), "/file"))
	assert.Equal(t, 1, strings.Count(out.String(), "more was blocked"))
}
