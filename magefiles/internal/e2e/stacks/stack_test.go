//go:build integration && linux

package stacks_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestEveryKindReachesEveryOtherApp(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		configure(t, w, `
  db: {run: ./member.test serve}
  migrate: {kind: job, needs: [db], run: curl -fsS $DB_URL/say/migrated}
  mailer: {kind: worker, needs: [migrate], run: sh -c 'echo $0; exec sleep 9999' $WEB_URL, ready: {log: "^http"}}
  web: {needs: [mailer], run: ./member.test serve}
  all:
    needs: [web]
    suite: sh -c 'grep migrated $DB_ROOT/.scratchkit/log && curl -fsS "$DB_URL/call?url=$WEB_URL/say/hi"'
`)
		w.Scratch("doctor").Expect(0, "no faults found")
		w.Scratch("run", "all").Expect(0, "all/migrate: job ", "all/mailer: boot ").Lacks("all: isolation")
		w.Scratch("run", "mailer", "--", "true").
			Expect(2, "scratch.yaml:5: mailer: run: unknown variable $WEB_URL", "web is not in the stack of mailer").
			Lacks("db: root")
		w.AssertNothingLeft()
	})
}

func TestHTTPSHeadersStatusAndStdin(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, `
  web:
    run: ./member.test serve tls stdin
    scheme: https
    stdin: open
    paths: /paths
    ready: {http: /login, headers: {Host: app.example, X-Port: $PORT}, status: [200, 401]}
    suite: sh -c 'scratch restart && curl -fsSk $WEB_URL/paths'
  closed: {run: ./member.test serve stdin, ready: {http: /missing}}
`)
	w.Scratch("run", "web").Expect(0, "https://127.0.0.1:", "1 path proven")
	w.Scratch("run", "closed", "--", "true").Expect(4, "stdin has ended")
	w.AssertNothingLeft()
}

func TestAFailureShowsAllLogsInOrderAndSavesTheArtifacts(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Env["SCRATCH_ARTIFACTS"] = "out"
		w.Write("init.sh", `cd "$SCRATCH_ROOT" && mkdir -p cover/deep && echo x | tee cover/deep/a other.bin >/dev/null
ln -s "$1/notes.txt" cover/file && ln -s "$1/.ssh" cover/folder && ln -s "$1" linked && mkfifo cover/pipe`)
		// The pauses set the lines apart in time; nothing waits for them.
		w.Write("suite.sh", `for url in $DB_URL/say/one $WEB_URL/say/two $DB_URL/say/three; do
	curl -fsS "$url"; sleep 0.3
done; exit 1`)
		configure(t, w, `
  db: {run: ./member.test serve}
  web:
    needs: [db]
    init: sh init.sh `+w.Home+`
    run: ./member.test serve
    artifacts: [cover/**, "*.txt", linked/notes.txt]
    suite: {run: sh suite.sh, isolate: false}
`)
		r := w.Scratch("run", "web").Expect(1, "log tail:\n  db  | one\n  web | two\n  db  | three\n",
			"cover/file is a link").Lacks("| stopping")
		assert.Contains(t, lastLine(r), notGuarded)
		var saved []string
		require.NoError(t, filepath.Walk(w.Path("out"), func(path string, info os.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				saved = append(saved, path[len(w.Path("out/web"))+1:])
			}
			return err
		}))
		assert.ElementsMatch(t, []string{"db.log", "web.log", "web/at-exit.txt", "web/cover/deep/a"}, saved)
		assert.Equal(t, "one\nthree\nstopping\n", w.Read("out/web/db.log"))

		w.Write("suite.sh", "")
		w.Scratch("run", "web").Expect(0, w.Path("out/web-2")).Lacks("log tail")
		assert.Equal(t, "stopping\n", w.Read("out/web-2/db.log"))
		w.AssertNothingLeft()
	})
}

func TestAFailedBootShowsTheLogsOfItsNeeds(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Env["SCRATCH_ARTIFACTS"] = "out"
	configure(t, w, `
  db: {run: ./member.test serve}
  web: {needs: [db], run: sh -c 'curl -fsS $DB_URL/say/refused; echo giving up; exit 1'}
`)
	w.Scratch("run", "web", "--", "true").Expect(4, "db  | refused", "web | giving up").Lacks(notGuarded)
	assert.Equal(t, "giving up\n", w.Read("out/web/web.log"))

	w.Env["SCRATCH_ARTIFACTS"] = "scratch.yaml"
	w.Scratch("run", "web", "--", "true").Expect(2, "SCRATCH_ARTIFACTS must be a folder").Lacks("db: root")
	w.AssertNothingLeft()
}

func TestATimeoutEndsASuite(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, `
  web:
    run: ./member.test serve
    suites:
      plain: {run: sleep 9999, timeout: 50ms, isolate: false}
      guarded: {run: sleep 9999, timeout: 50ms}
`)
	for _, name := range []string{"plain", "guarded"} {
		w.Scratch("run", "web:"+name).Expect(1, "the suite "+name+" failed: it did not end within its timeout of 50ms")
	}
	w.AssertNothingLeft()
}

func TestBadInputNamesItsLineBeforeAnythingBoots(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Write("site.conf", "$host")
	for _, c := range []struct{ subject, key, says string }{
		{"web", "kind: cron", "want server or worker or job"},
		{"web", "ready: {status: [200]}", "give ready.http its path"},
		{"web", "ready: {http: /, status: [ok]}", `"ok" is not a status`},
		{"web", "artifacts: [../x]", "not a place inside the root"},
		{"web", "literal: [$host]", "without its dollar"},
		{"web:ui", "suites: {api: x}", `there is no suite "ui"; the app has web:api`},
		{"web", "suites: {ui: {timeout: 1m}}", "suites.ui.run: the command is empty"},
		{"web", "suites: {a/b: x}", "cannot be a name"},
		{"web", "suite: {run: x, pass: [A], isolate: false}", "remove this key, or isolate: false"},
		{"web", "suite: {run: x, timeout: 5}", "has no unit"},
		{"web", "suite: {run: x, env: {A: $NOPE}}", "suite.env.A: unknown variable $NOPE"},
		{"web", "suite: {run: x $TMPDIR $GOPATH}", "suite.run: unknown variable $GOPATH"},
		{"web", "suite: {run: x, toolchains: [cobol]}", "not a toolchain"},
		{"web", "suite: {run: x, allow: {read: [$NOPE]}}", "suite.allow.read.0: unknown variable"},
		{"web", "templates: {conf: site.conf}\n    suite: x", "list it in literal"},
	} {
		w.Write("scratch.yaml", "apps:\n  web:\n    run: sleep 9999\n    "+c.key+"\n")
		r := w.Scratch("run", c.subject).Expect(2, "scratch.yaml:4: ", c.says)
		assert.NotRegexp(t, `(?m)^web: root`, r.Stderr)
	}
}

func TestListSaysWhichStackARootIsPartOf(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, `
  db: {run: ./member.test serve}
  web: {needs: [db], run: ./member.test serve, suite: {isolate: false}} # an isolated suite has a base of its own
`)
	const suite = `scratch list | grep -x "live  *db .* $DB_ROOT .* $(basename "$SCRATCH_ROOT")"`
	w.Scratch("run", "web", "--", "sh", "-c", suite).Expect(0, "web/db: boot")
}
