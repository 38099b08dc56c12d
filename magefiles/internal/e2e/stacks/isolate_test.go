//go:build integration && linux

package stacks_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const notGuarded = "the suite was not guarded"

func TestASuiteThatDialsTheDevelopersDatabase(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		database := w.Listen("tcp", "127.0.0.1:0")
		w.Env["DATABASE_ADDRESS"] = database.Addr().String()
		configure(t, w, `
  db: {run: ./member.test serve}
  web:
    needs: [db]
    run: ./member.test serve
    env: {DATABASE_ADDRESS: "127.0.0.1:$DB_PORT"}
    suites:
      plain: ./member.test -test.run Wipe
      own: {run: ./member.test -test.run Wipe, isolate: true}
      theirs: {run: ./member.test -test.run Wipe, isolate: true, pass: [DATABASE_ADDRESS]}
`)
		assert.Contains(t, lastLine(w.Scratch("run", "web:plain").Expect(0)), notGuarded)
		assert.True(t, dialled(t, database))

		w.Scratch("run", "web:own").Expect(0, "suite web:own: isolation proven by the kernel guard").Lacks(notGuarded)
		w.Scratch("run", "web:theirs").Expect(3, "suite web:theirs  TestWipe", "member_test.go:",
			"connect "+database.Addr().String(), "apps.web.suites.theirs").Lacks(notGuarded)
		assert.False(t, dialled(t, database))
		w.AssertNothingLeft()
	})
}

func TestAClientThatWritesTheRealHome(t *testing.T) {
	t.Parallel()
	const apps = `
  web:
    run: ./member.test serve
    suite:
      run: sh -c 'echo x >"$$HOME/.history"; ./member.test -test.run Login'
      isolate: %v
`
	world.Each(t, func(t *testing.T, w *world.World) {
		w.StandInAccount()
		configure(t, w, fmt.Sprintf(apps, true))
		before := w.Snapshot(".")
		w.Scratch("run", "web").Expect(3, "suite web  TestLogin", "write "+w.Path("~/.clientrc"), "~/.history")

		w.Scratch("run", "web", "--learn", "--write").Expect(3, "wrote "+w.Path("scratch.yaml"))
		assert.Contains(t, w.Read("scratch.yaml"), "\n      ignore:")
		w.Scratch("run", "web").Expect(0)
		w.AssertUnchanged(before)

		configure(t, w, fmt.Sprintf(apps, false))
		assert.Contains(t, lastLine(w.Scratch("run", "web").Expect(0)), notGuarded)
		assert.Equal(t, "token", w.Read("~/.clientrc"))
		w.AssertNothingLeft()
	})
}

func TestAnIsolatedSuiteHasItsStackAndNothingOfTheCallers(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Env["SECRET"], w.Env["DB_URL"] = "leaked", "leaked"
	w.Write("suite.sh", `set -eu
test "${SECRET:-}$MODE" = suite-app
test "$DATA" = "$SCRATCH_ROOT/home/data" && test "$HOME" != "$SCRATCH_ROOT/elsewhere"
curl -fsS "$DB_URL/say/hello"
echo fixture >"$DB_ROOT/added"
scratch restart
./member.test -test.run Webhook
`)
	configure(t, w, `
  db: {run: ./member.test serve}
  api: {needs: [db], run: ./member.test serve}
  web:
    needs: [api]
    run: ./member.test serve
    env: {MODE: app, DATA: $SCRATCH_ROOT/home/data, HOME: $SCRATCH_ROOT/elsewhere}
    suite: {run: sh suite.sh, isolate: true, env: {MODE: suite-$MODE}}
`)
	w.Scratch("run", "web").Expect(0, "PASS")
	w.Env["SCRATCH_GUARD"] = "landlock"
	w.Write("scratch.yaml", w.Read("scratch.yaml")[len("guard: kernel\n"):])
	w.Scratch("run", "web").Expect(0, "suite web: isolation proven by Landlock")
	w.AssertNothingLeft()
}

func TestWhatAnIsolatedSuiteLeavesIsLearnedForThatSuite(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, `
  web:
    run: ./member.test serve
    suites:
      ui: {run: sh -c 'echo x >report.txt', isolate: true}
`)
	w.Scratch("run", "web", "--learn", "--write").Expect(0, "left 1 file in the checkout")
	assert.Regexp(t, `ui: \{.*allow: \{write: \[./report.txt\]`, w.Read("scratch.yaml"))
	w.Scratch("run", "web").Expect(0)
}
