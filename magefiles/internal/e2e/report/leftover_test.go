//go:build integration && linux

package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const writesLog = `func TestLogs(t *testing.T) {
	if err := os.WriteFile("last.log", []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
}`

func TestAFileThatAnEarlierRunLeftIsAllowedNotIgnored(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, writesLog)
		w.Write("scratch.yaml", standard)
		w.Scratch("test").Expect(0, "last.log")
		w.Scratch("test", "--learn", "--write").Expect(3, "An earlier run left ./last.log", "proves nothing; ")
		assert.NotContains(t, w.Read("scratch.yaml"), "ignore")
		w.Scratch("test").Expect(0).Lacks("exception")

		w.Write("scratch.yaml", standard)
		w.Write("last.log", "the user's own")
		w.Scratch("test").Expect(3, "ignore: {write: [./last.log]}").Lacks("earlier run")
	})
}

func TestNoAdviceOpensALeftFileOnceGitTracksIt(t *testing.T) {
	t.Parallel()
	world.Need(t, "git")
	w := world.New(t)
	const config = "test: {suites: {s: {policy: standard, run: sh t.sh}}}\n"
	w.Files(map[string]string{"scratch.yaml": config, "t.sh": "mkdir -p out; echo $1 >out/golden; echo $1 >out/log"})
	w.Run("git", "init", "-q").Expect(0)
	w.Scratch("test", "s", "--", "old").Expect(0)
	w.Run("git", "add", "out/golden").Expect(0)
	w.Scratch("test", "s", "--learn", "--write", "--", "new").Expect(3, "left ./out/log").Lacks("left ./out/golden")
	w.Scratch("test", "s", "--", "new").Expect(0)
	assert.Equal(t, []string{"old\n", "new\n"}, []string{w.Read("out/golden"), w.Read("out/log")})

	// Nor does a run that makes the tracked file anew.
	w.Write("scratch.yaml", config)
	w.Run("rm", "-r", "out").Expect(0)
	w.Scratch("test", "s", "--learn", "--write", "--", "new").Expect(0)
	assert.Equal(t, config, w.Read("scratch.yaml"))
}

func TestAFailureNamesWhatIgnoreBlocked(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	module(w, writesLog)
	w.Write("scratch.yaml", "test: {policy: standard, ignore: {write: [last.log]}}\n")
	w.Scratch("test", "--quiet", "--", "-json").Expect(1, "under ignore", "write last.log")
	assert.Empty(t, w.Scratch("test", "--", "-json").Expect(1).Stderr)
	w.Scratch("test", "--quiet", "--", "-list=.").Expect(0, "no test ran").Lacks("policy:")
}
