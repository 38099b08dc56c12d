//go:build integration && linux

package stacks_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const notGuarded = "the suite was not guarded"

func TestNoSuiteOrBuildReachesTheDevelopersDatabase(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		database := w.Listen("tcp", "127.0.0.1:0")
		w.Env["DATABASE_ADDRESS"] = database.Addr().String()
		configure(t, w, `
  db: {run: ./member.test serve}
  web:
    needs: [db]
    build: sh -c './member.test -test.run Wipe || true'
    run: ./member.test serve
    env: {DATABASE_ADDRESS: "127.0.0.1:$DB_PORT"}
    suites:
      plain: ./member.test -test.run Wipe
      passed: {run: ./member.test -test.run Wipe, pass: [DATABASE_ADDRESS]}
      unguarded: {run: ./member.test -test.run Wipe, isolate: false}
  bare:
    run: ./member.test serve
    suites:
      theirs: {run: ./member.test -test.run Wipe, pass: [DATABASE_ADDRESS]}
      unguarded: {run: ./member.test -test.run Wipe, isolate: false}
`)
		w.Scratch("run", "web:plain").Expect(0, "suite web:plain", "kernel guard").Lacks(notGuarded)
		w.Scratch("run", "web:passed").Expect(0)
		assert.Contains(t, lastLine(w.Scratch("run", "web:unguarded").Expect(0)), notGuarded)
		w.Scratch("run", "bare:theirs").Expect(3, "suite bare:theirs  TestWipe", "member_test.go:",
			"connect ***  (socket that someone else opened)", "apps.bare.suites.theirs").Lacks(notGuarded)
		assert.False(t, dialled(t, database))

		w.Scratch("run", "bare:unguarded").Expect(0)
		assert.True(t, dialled(t, database), "the accident needs neither env nor the guard in its way")
		w.AssertNothingLeft()
	})
}

func TestARunKeepsItsOwnAddressesInAShellThatHasThoseOfALiveStack(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		configure(t, w, `
  redis: {run: ./member.test serve}
  api: {needs: [redis], run: ./member.test serve}
  web:
    needs: [api]
    run: ./member.test serve
    suite: sh -c 'echo "got $REDIS_PORT, live ${LIVE:-}"; test "$REDIS_PORT" != "$(cat live)"'
`)
		const script = `scratch up web -d && eval "$(scratch env web)" && echo $REDIS_PORT >live && scratch run web`
		world.ScratchBin(t)
		w.Run("sh", "-c", script).Expect(0, "got 1")
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestSuitesTestsAndAppsGetCI(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Env["CI"] = "yes"
	configure(t, w, `
  web:
    init: [printenv CI]
    run: ./member.test serve
    suite: {run: printenv CI, timeout: 1m}
`)
	assert.Equal(t, "yes\n", w.Scratch("run", "web").Expect(0).Stdout)
	assert.Equal(t, "yes\n", w.Scratch("exec", "--", "printenv", "CI").Expect(0).Stdout)
}

func TestAClientThatWritesTheRealHome(t *testing.T) {
	t.Parallel()
	const apps = `
  web:
    run: ./member.test serve
    suite:
      run: sh -c 'echo x >~/.history; ./member.test -test.run Login'
      isolate: %v
`
	world.Each(t, func(t *testing.T, w *world.World) {
		w.StandInAccount()
		configure(t, w, fmt.Sprintf(apps, true))
		before := w.Snapshot(".")
		w.Scratch("run", "web").Expect(3, "suite web  TestLogin", "write "+w.Path("~/.clientrc"), "~/.history")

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
    suite: {run: sh suite.sh, env: {MODE: suite-$MODE}}
`)
	w.Scratch("run", "web").Expect(0, "PASS")
	w.Env["SCRATCH_GUARD"] = "landlock"
	w.Write("scratch.yaml", w.Read("scratch.yaml")[len("guard: kernel\n"):])
	w.Scratch("run", "web").Expect(0, "suite web: isolation was not proven")
	w.AssertNothingLeft()
}
