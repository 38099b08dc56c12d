//go:build integration && linux

package programs

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const checker = "scripts/check-metadata.sh"

// strict makes the checkout a git repository of the example.
func strict(t *testing.T, w *world.World) {
	for _, program := range []string{"git", "bash", "/usr/bin/python3"} {
		world.Need(t, program)
	}
	w.Copy("testdata/examples/strict", ".")
	w.Run("sh", "-c", "git init -q -b main && git add -A && "+
		"git -c user.name=test -c user.email=test@example.com commit -qm example").Expect(0)
}

// extend adds a line to a pinned file, and pins the result.
func extend(t *testing.T, w *world.World, file, line string) {
	text := w.Read(file)
	w.Write(file, text+line+"\n")
	replace(t, w, "scratch.yaml", digest(text), digest(w.Read(file)))
}

func TestTheStrictExamplePassesAndItsNearMissesAreRefused(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		world.Need(t, "ssh-keygen")
		strict(t, w)
		before := w.Snapshot()
		guarded(t, w, 0, "--", "-v").Expect(0, "metadata.json: committed", "--- PASS: TestApproveFlow").
			Lacks("TestKeyIsGenerated")

		r := guarded(t, w, 3, "--", "-tags=nearmiss,integration", "-json")
		misses := map[string]string{
			"TestMissCheckerWritesToARealPath":            wrongArgs,
			"TestMissCheckerClimbsOutOfTheFixtureRoot":    wrongArgs,
			"TestMissTestRunsTheCheckersQuery":            "not allowed from here",
			"TestMissShellAroundTheChecker":               unlisted,
			"TestMissDoubleGetsOtherArguments":            wrongArgs,
			"TestMissDoubleHasOtherBytes":                 wrongPin,
			"TestMissDoubleUnderBashHasOtherBytes":        wrongPin,
			"TestMissAnotherBashLine":                     wrongArgs,
			"TestMissVariableReachesAChildStartedByPath":  stray,
			"TestMissHomeReachesAChildStartedByPath":      stray,
			"TestMissAnotherExecutableUnderAnAllowedName": "another executable under an allowed name",
			"TestMissImpostorFirstOnPath":                 wrongArgs,
			"TestMissExtraDescriptor":                     "extra inherited descriptors",
			"TestMissParallelNeighbourListens":            guard.ReasonNoLease,
			"TestApproveFlowHasALongerName":               guard.ReasonNoLease,
			"TestKeyIsGenerated":                          unlisted,
		}
		r.refused(t, misses)
		for test, advice := range map[string]string{
			"TestMissCheckerWritesToARealPath": `Nearest rule "checker": word 3 is report.txt where the ` +
				`rule has <fixture>`,
			"TestMissDoubleGetsOtherArguments": `Nearest rule "double-under-bash": word 3 is --force ` +
				`where the rule has --dry-run`,
			"TestMissAnotherBashLine": `Nearest rule "environment": word 3 is "export -p ` +
				`>/dev/null"`,
			"TestMissTestRunsTheCheckersQuery": `Nearest rule "changes": it may be started by checker`,
			"TestMissVariableReachesAChildStartedByPath": "it would see API_TOKEN; " +
				"start it by its name on PATH, or list them in pass",
			"TestMissHomeReachesAChildStartedByPath": "it would see HOME;",
		} {
			assert.Contains(t, r.of(test).Advice, advice)
			assert.Contains(t, r.Stderr, advice)
		}
		assert.Contains(t, r.Stderr, "ssh-keygen -q -t ed25519")
		assert.NotContains(t, r.Output(), "not for children", "a variable's value is never shown")
		w.AssertUnchanged(before)
		w.AssertNothingLeft()

		with := verdicts(t, r.Result)
		without := verdicts(t, w.Run("go", "test", "-tags=nearmiss,integration", "-json", "./..."))
		for test := range misses {
			assert.Contains(t, with, "fail "+test)
			assert.Contains(t, without, "pass "+test, "without the guard")
		}
		for _, test := range []string{
			"TestDoubleRunsUnderBashWithoutStartupFiles", "TestChildSeesOnlyPassedVariables",
		} {
			assert.Contains(t, with, "pass "+test)
			assert.Contains(t, without, "fail "+test, "without the guard")
		}
		assert.FileExists(t, w.Path("report.txt"))
		assert.FileExists(t, w.Path("climbed.txt"))
	})
}

func TestTheStrictExamplePassesInsideAnotherRepository(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Run("git", "init", "-q", "..").Expect(0)
	w.Copy("testdata/examples/strict", ".")
	guarded(t, w, 0, "--", "-v").Expect(0, "metadata.json: not in git")
}

func TestGitRunsNoHookAndNoMonitorAndTakesNoLock(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		strict(t, w)
		w.Write(".git/hooks/post-index-change", "#!/bin/sh\n: >hook-ran\n")
		w.Run("git", "config", "core.fsmonitor", w.Write(".git/monitor", "#!/bin/sh\n: >monitor-ran\nexit 1\n")).
			Expect(0)
		// A stale index makes git status write a new one, which calls the hook.
		then := time.Now().Add(-time.Hour)
		require.NoError(t, os.Chtimes(w.Path("metadata.json"), then, then))

		before := w.Snapshot()
		guarded(t, w, 0, "--", "-v", "-run=TestChecker", ".").Expect(0, "metadata.json: committed")
		w.AssertUnchanged(before)

		w.Run(checker, "--out", w.Tmp+"/report").Expect(0)
		assert.FileExists(t, w.Path("hook-ran"), "without the guard")
		assert.FileExists(t, w.Path("monitor-ran"), "without the guard")
	})
}

func TestAllowedProgramsStayUnderTheGuard(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		strict(t, w)
		remote := w.Dir + "/remote.git"
		w.Run("git", "init", "-q", "--bare", remote).Expect(0)
		extend(t, w, checker, "git push -q "+remote+" main || true")
		extend(t, w, "tools/rules.py", `
import contextlib, shutil, subprocess
with contextlib.suppress(OSError):
    subprocess.run(["/usr/bin/touch", "started"])
with contextlib.suppress(OSError):
    subprocess.run(["/usr/bin/python3", "-c", "pass"])
with contextlib.suppress(OSError):
    shutil.copyfile("`+w.Path("~/notes.txt")+`", "copied")`)
		args := []string{"-run=TestChecker|TestMetadata", "."}

		r := guarded(t, w, 3, append([]string{"--"}, args...)...)
		r.Expect(3, `Nearest rule "changes": word 2 is push`, "exec /usr/bin/touch started", " -c pass",
			"stat "+w.Path("~/notes.txt"), "read "+w.Path("~/notes.txt"))
		assert.Equal(t, wrongArgs, r.of("TestCheckerWritesItsReport").Reason)
		assert.True(t, slices.ContainsFunc(r.Violations, func(v guard.Violation) bool {
			return v.Test == "TestMetadataIsValid" && v.Reason == unlisted
		}), "%s", r)
		traces := []string{remote + "/refs/heads/main", w.Path("started"), w.Path("copied")}
		for _, trace := range traces {
			assert.NoFileExists(t, trace)
		}

		w.Run(append([]string{"go", "test"}, args...)...).Expect(0)
		for _, trace := range traces {
			assert.FileExists(t, trace, "without the guard")
		}
	})
}

func TestOneChangedByteOfAPinnedFileIsRefusedAfterAPass(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	strict(t, w)
	w.Age(".")
	guarded(t, w, 0)
	guarded(t, w, 0).Expect(0, "example.com/strict/desk\t(cached)").Lacks("example.com/strict\t(cached)")

	for file, test := range map[string]string{
		"tools/validate.py": "TestMetadataIsValid", "tools/rules.py": "TestMetadataIsValid",
		checker: "TestCheckerWritesItsReport",
	} {
		info, err := os.Stat(w.Path(file))
		require.NoError(t, err)
		// With the same size and time, go sees no change.
		rewrite := func(text string) {
			require.NoError(t, os.Chtimes(w.Write(file, text), time.Time{}, info.ModTime()))
		}
		text := w.Read(file)
		rewrite(text[:len(text)-1] + " ")
		r := guarded(t, w, 3)
		r.refused(t, map[string]string{test: wrongPin})
		assert.Contains(t, r.of(test).Advice, file)
		rewrite(text)
	}
}
