//go:build integration && linux

package stacks_test

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAnEnvFileGivesOnlyWhatNothingElseSets(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Write(".env", "PORT=3\nDB_PORT=5\nHOME=/mine\nMODE=file\nWHO=app\nPRICE='$5'\nURL=db:$DB_PORT\n")
	w.Write(".env.suite", "MODE=suite\nWHO=suite\nSCRATCH_URL=elsewhere\n")
	w.Write("check.sh", `set -eu
test "$HOME" != /mine; test "${PORT:-}" != 3; test "$DB_PORT" != 5; test "$URL" = "db:$DB_PORT"
test "${SCRATCH_URL:-}" != elsewhere; test "$MODE $PRICE $WHO" = "env \$5 $1"
echo "checked $1"
`)
	configure(t, w, `
  db: {run: ./member.test serve}
  web:
    needs: [db]
    env_file: .env
    env: {MODE: env}
    init: sh check.sh app
    run: ./member.test serve
    suite: {run: sh check.sh suite, env_file: .env.suite}
test:
  suites:
    unit: {run: echo $MODE $WHO $URL $HOME., env_file: [.env, .env.suite], env: {WHO: env}}
`)
	w.Scratch("run", "web").Expect(0, "checked suite")
	w.Scratch("test", "unit").Expect(0, "suite env db:5 ").Lacks("/mine.")
	w.Write(".env", "URL=$TYPO\n")
	w.Scratch("run", "web").Expect(2, "web: env.URL: unknown variable $TYPO", "URL is set in .env\n")
}
