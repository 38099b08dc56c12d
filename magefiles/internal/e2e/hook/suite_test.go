//go:build integration && hooksuite && linux

package hook

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// suite holds the end-to-end packages for unit tests.
var suite = strings.Fields("safe standard programs report learn tools")

// leftOut gives, for each reason, the tests of the suite that do not run at level hook.
var leftOut = map[string]string{
	"they are about an app, another runner or another level": `AGroupLookUpThroughSystemd ALowerLevelSays AtLevelEnv
		WithoutAListener BelowTheKernelLevel Pytest NodeRuns ANodeSuite AFailingSuiteWithout AnAppIsGreen ALearningApp
		NothingIsLearnedAt AnotherBuildOfTheToolkit BinariesAreKeptForSuitesAndAtEveryLevel Soak`,
	"the hooked standard library is compiled apart from the plain one": `KeepingBinariesSharesAllOfGosBuildCache`,
	"its stand-in for go has no standard library":                      `UnitGoPicksAnotherGo`,
	"they make raw system calls":                                       `CallsThatTheGuardCannotJudge`,
	"they judge what another program does": `AChildProgramsAccidents ALinkedWorkTree GlobsListsAndCreate
		ACallThatNeedsAPrivilege AnIgnoredFileThatIsMissing LearningOpensNothing ProgramsReadsAndNewFiles
		AllowedProgramsStayUnder ChildrenFollowTheirRules BashAndGitReadNoStartupFile
		StandardGivesToolchains GoAsAChildWorksUnderStandard`,
}

func TestTheSuiteForUnitTestsPassesAtLevelHook(t *testing.T) {
	names := strings.Fields(strings.Join(slices.Collect(maps.Values(leftOut)), " "))
	skip := "-skip=^Test(" + strings.Join(names, "|") + ")"
	for _, pkg := range suite {
		t.Run(pkg, func(t *testing.T) {
			t.Parallel()
			require.NoError(t, world.Host(world.Repo("magefiles/internal/e2e", pkg),
				[]string{world.LevelVariable + "=hook"}, "go", "test", "-tags=integration,soak", "-vet=off", "-count=1",
				skip))
		})
	}
}
