//go:build integration && linux

package stacks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const threeApps = `
  db: {run: ./member.test serve}
  migrate: {kind: job, needs: [db], run: curl -fsS $DB_URL/say/migrated}
  web: {needs: [migrate], run: ./member.test serve, suite: echo the suite ran}
  broken: {needs: [migrate], run: sh -c 'echo no such table; exit 1', suite: "true"}
`

func TestTheDefaultOutputIsBriefAndVerboseShowsTheSteps(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		delete(w.Env, "SCRATCH_VERBOSE")
		configure(t, w, threeApps)
		// A slow step adds lines that say what it waits for.
		const waits = `(.* waiting .*\n)*`
		assert.Regexp(t, `^`+waits+`web/db: ready in \S+ at http://\S+\n`+waits+`web/migrate: done in \S+\n`+
			waits+`web: ready in \S+ at http://\S+\nweb: passed in \S+ \(isolation proven by the kernel guard\)\n$`,
			w.Scratch("run", "web").Expect(0, "the suite ran").Stderr)
		w.Scratch("run", "web", "-v").Expect(0, "web/db: root ", "web: guard: kernel", "web: suite ")

		assert.Regexp(t, `(?s)other apps.*db +\| migrated\n.*broken: boot: .*\| no such table\n`,
			w.Scratch("run", "broken").Expect(4).Stderr)

		w.Scratch("up", "-d", "web").Expect(0, "web: ready in ").Lacks("web: root ")
		w.Scratch("down", "web").Expect(0)
		w.Scratch("up", "-d", "-v", "web").Expect(0, "web: root ")
		w.Scratch("down", "web").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestATerminalShowsTheRunningStepsUntilTheSuiteWrites(t *testing.T) {
	t.Parallel()
	world.Need(t, "script")
	w := world.Unprivileged(t)
	delete(w.Env, "SCRATCH_VERBOSE")
	configure(t, w, threeApps)
	const erase = "\r\x1b[K"
	w.Do(world.Cmd{
		Args: []string{"script", "-qec", "scratch run web", "/dev/null"},
		Env:  []string{"TERM=xterm", "SHELL=/bin/sh"},
	}).Expect(0, erase+"web/migrate: job"+erase, erase+"web/migrate: done in ", "\nthe suite ran\r\n")
	w.Scratch("run", "web").Expect(0).Lacks("\x1b")
}
