//go:build integration && linux

package programs

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestChildrenFollowTheirRules(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("free.sh", "#!/bin/sh\n/bin/sh -c 'cat \"$0\"' \"$1\"\n")
		w.Write("bound.sh", "#!/bin/sh\ncat \"$1\"\n")
		w.Write("show.sh", "#!/usr/bin/env bash\necho \"show $1: ${MODE-unset}\"\n")
		w.Write("scratch.yaml", `test:
  programs:
    free: {run: ./free.sh <any>, children: any}
    bound: {run: ./bound.sh <any>}
    show: {run: ./show.sh listed, pass: [MODE]}
    show-all: {run: ./show.sh all, pass: ["*"], descriptors: any}
    list: {run: ls -d -- <fixture> <rest>}
    sort: {run: sort --output=<fixture> <source>}
`)
		w.Symlink(w.Path("~/notes.txt"), "notes")
		probes(w, map[string]string{
			"TestFreeStartsAnything": `Run("./free.sh", "go.mod")`,
			"TestFreeIsStillGuarded": fmt.Sprintf(`Run("./free.sh", %q)`, w.Path("~/notes.txt")),
			"TestBoundStartsNothing": `Run("./bound.sh", "go.mod")`,
			"TestListedVariable":     `RunWith([]string{"MODE=a"}, nil, "./show.sh", "listed")`,
			"TestUnlistedVariable":   `RunWith([]string{"MODE=b", "MORE=1"}, nil, "./show.sh", "listed")`,
			"TestEveryVariable": `RunWith([]string{"MODE=c", "MORE=1"}, []*os.File{os.Stdout}, ` +
				`"./show.sh", "all")`,
			"TestInterpreterIsNotListed": `Run("bash", "./show.sh", "all")`,
			"TestRest":                   `Run("ls", "-d", "--", t.TempDir(), ".", "go.mod")`,
			"TestPrefix":                 `Run("sort", "--output="+t.TempDir()+"/out", "go.mod")`,
			"TestSourceBehindALink":      `Run("sort", "--output="+t.TempDir()+"/out", "notes")`,
			"TestFixtureBehindALink": `func() error {
				dir, _ := os.Getwd()
				link := t.TempDir() + "/link"
				os.Symlink(dir, link)
				return Run("sort", "--output="+link+"/sorted", "go.mod")
			}()`,
			"TestItself": `RunWith([]string{"MORE=1"}, []*os.File{os.Stdout}, os.Args[0], ` +
				`"-test.run=TestEveryVariable")`,
		})
		r := guarded(t, w, 3, "--", "-v")
		r.refused(t, map[string]string{
			"TestFreeIsStillGuarded": guard.ReasonHome, "TestBoundStartsNothing": unlisted,
			"TestUnlistedVariable":       stray,
			"TestInterpreterIsNotListed": unlisted, "TestSourceBehindALink": wrongArgs,
			"TestFixtureBehindALink": wrongArgs,
		})
		r.Expect(3, "show listed: a", "show all: c").Lacks("show listed: b", "decoy notes")
		for _, test := range []string{"TestFreeStartsAnything", "TestRest", "TestPrefix", "TestItself"} {
			assert.Contains(t, r.Stdout, "--- PASS: "+test)
		}
		assert.NoFileExists(t, w.Path("sorted"))

		w.Run("go", "test", "-v").Expect(0, "show listed: b", "decoy notes")
		assert.FileExists(t, w.Path("sorted"), "without the guard")
	})
}

func TestACopyOfTheTestBinaryIsTheTestBinary(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		probes(w, map[string]string{
			"TestCopy":        `Run(Install(t, nil), "-test.list=TestCopy$")`,
			"TestCopyStrays":  `Run(Install(t, nil), "-test.run=TestHelper", "stray")`,
			"TestChangedCopy": `Run(Install(t, func(b []byte) { b[len(b)-1]++ }), "-test.list=TestCopy$")`,
			"TestHelper": fmt.Sprintf(`func() error {
				if os.Args[len(os.Args)-1] != "stray" { return nil }
				return Read(%q)
			}()`, w.Path("~/notes.txt")),
		})
		r := guarded(t, w, 3, "--", "-v")
		r.refused(t, map[string]string{"TestCopyStrays": guard.ReasonHome, "TestChangedCopy": unlisted})
		r.Expect(3, "--- PASS: TestCopy ")

		w.Run("go", "test").Expect(0)
	})
}

func TestBashAndGitReadNoStartupFileOfTheHome(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("scratch.yaml", `test:
  programs:
    bash: {run: bash <any> -c true}
    git: {run: git config --get --default=nobody user.name}
`)
	inHome := func(file, text, call string) string {
		return fmt.Sprintf("func() error {\nos.WriteFile(os.Getenv(`HOME`)+%q, []byte(%q), 0o644)\nreturn %s\n}()",
			"/"+file, text, call)
	}
	bash, git := world.Need(t, "bash"), world.Need(t, "git")
	const query = `"config", "--get", "--default=nobody", "user.name"`
	probes(w, map[string]string{
		"TestProfileOnPath": inHome(".bash_profile", "echo read 1", `Run("bash", "-l", "-c", "true")`),
		"TestProfileByPath": inHome(".bash_profile", "echo read 2", fmt.Sprintf(`Run(%q, "-l", "-c", "true")`, bash)),
		"TestRCOnPath":      inHome(".bashrc", "echo read 3; HISTFILE=", `Run("bash", "-i", "-c", "true")`),
		"TestRCByPath": inHome(".bashrc", "echo read 4; HISTFILE=",
			fmt.Sprintf(`Run(%q, "-i", "-c", "true")`, bash)),
		"TestGitOnPath": inHome(".gitconfig", "[user]\nname = read 5", `Run("git", `+query+`)`),
		"TestGitByPath": inHome(".gitconfig", "[user]\nname = read 6", fmt.Sprintf(`Run(%q, %s)`, git, query)),
	})
	marks := []string{"read 1", "read 2", "read 3", "read 4", "read 5", "read 6"}
	guarded(t, w, 0, "--", "-v").Expect(0, "nobody").Lacks(marks...)
	// In a session of its own, an interactive bash cannot take the caller's terminal.
	w.Run("setsid", "-w", "go", "test", "-v").Expect(0, marks...)
}

func TestBelowTheKernelLevelPathStillHoldsProgramsToTheirRules(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("scratch.yaml", "test:\n  programs:\n    env: {run: printenv}\n")
	probes(w, map[string]string{
		"TestListed":    `RunWith([]string{"MODE=set-by-test"}, nil, "printenv")`,
		"TestArguments": `Run("printenv", "HOME")`,
		"TestUnlisted":  `Run("touch", t.TempDir()+"/made")`,
	})
	for _, level := range []string{"landlock", "env"} {
		w.Env["SCRATCH_GUARD"] = level
		w.Scratch("test", "--", "-v").
			Expect(1, "--- PASS: TestListed", "SCRATCH_ROOT=", "--- FAIL: TestArguments", "--- FAIL: TestUnlisted").
			Lacks("set-by-test")
	}
	w.Run("go", "test", "-v").Expect(0, "set-by-test")
}

func TestAFailureNamesTheVariablesThatAProgramDidNotGet(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	probes(w, map[string]string{"TestMode": `RunWith([]string{"MODE=secret-value"}, nil, "printenv", "MODE")`})
	w.Write("scratch.yaml", "test: {programs: {show: {run: printenv MODE}}}\n")
	guarded(t, w, 1).Expect(1, "printenv did not get MODE;", "pass").Lacks("secret-value")
	w.Write("scratch.yaml", "test: {programs: {show: {run: printenv MODE, pass: [MODE]}}}\n")
	guarded(t, w, 0).Lacks("did not get")
}

func TestGitStartsNoUpkeepAndIsHardenedBelowAnotherProgram(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	world.Need(t, "git")
	const commit = `"git", "-C", os.TempDir(), "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", ` +
		`"--allow-empty", "-m", "x"`
	probes(w, map[string]string{"Test1Init": `Run("git", "init", os.TempDir())`, "Test2Commit": `Run(` + commit + `)`})
	w.Write("scratch.yaml", "test: {programs: {git: {run: git <rest>}}}\n")
	guarded(t, w, 0)

	probes(w, map[string]string{"TestBelow": `Run("sh", "-c", "git config core.hooksPath")`})
	w.Write("scratch.yaml", "test: {programs: {sh: {run: sh <rest>, children: any}}}\n")
	guarded(t, w, 0, "--", "-v").Expect(0, "/dev/null")
}
