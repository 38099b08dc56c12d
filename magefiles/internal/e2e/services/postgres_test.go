//go:build integration && linux

package services_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestPostgresAnswersAsItDoesInProduction(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w, "postgres")
	world.Need(t, "pgbench")
	// The second init command stands for a package whose sample configuration collects the log.
	w.Env["TZ"], w.Env["LANG"], w.Env["LOCPATH"] = "America/New_York", "de_DE.ISO-8859-1", w.Mkdir("locales")
	w.Run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", w.Env["LOCPATH"]+"/"+w.Env["LANG"]).Expect(0)
	w.Run("psql", "--help").Expect(0, "Aufruf:") // so the programs do speak German
	w.Write("scratch.yaml", `
apps:
  svc:
    use: postgres
    args: -c wal_level=logical
    pass: [TZ, LANG, LOCPATH]
    init:
      - initdb -D $SCRATCH_ROOT/data -U postgres --no-sync --wal-segsize=1
      - [sh, -c, 'echo "logging_collector = on" >> "$0"', $SCRATCH_ROOT/data/postgresql.conf]
    ready: {timeout: 30s}
`)
	w.Write("check.sh", `set -e
psql -XAtq -v ON_ERROR_STOP=1 "$SVC_DSN" <<'SQL'
select 'zone ' || current_setting('timezone') || ', messages ' || current_setting('lc_messages');
create table notes (n int);
select from pg_create_logical_replication_slot('slot', 'test_decoding');
insert into notes select generate_series(1, 20);
select count(*) || ' rows' from pg_logical_slot_get_changes('slot', null, null) where data like '%INSERT%';
SQL
echo 'select 1' | pgbench -n -f - -c 150 -t 1 "$SVC_DSN"
`)
	w.Scratch("run", "svc", "--", "sh", "check.sh").Expect(0, "zone UTC, messages C\n", "20 rows", "150/150")
}

// The stand-in for initdb reads the password's file as those of versions 11 to 13 do.
func TestAnOldPostgresGetsItsPassword(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w, "postgres")
	server, err := services.Postgres("db").Software.FindVersion("15")
	require.NoError(t, err)
	writeScript(t, w, "old/initdb", `[ $1 != --version ] || exec echo "initdb (PostgreSQL) 13.1"
for arg; do case $arg in --pwfile=*) head -c 99 "${arg#*=}" >$TMPDIR/cut ;; esac; done
exec `+filepath.Dir(server)+`/initdb "$@" --pwfile=$TMPDIR/cut`)
	w.Write("scratch.yaml", `
apps:
  svc:
    use: postgres
    version: 15
    username: clerk
    init: old/initdb -D $SCRATCH_ROOT/data -U postgres --no-sync --wal-segsize=1
    snapshot: false
`)
	query(w, "select 'as ' || user").Expect(0, "as clerk")
}

func TestPostgresBootsForAnAccountThatIsNotInTheUserDatabase(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "to replace the user database")
	w := world.Unprivileged(t)
	prepare(t, w, "postgres")
	w.Replace("/etc/passwd", "root:x:0:0::/root:/bin/sh\n")
	w.Replace("/etc/nsswitch.conf", "passwd: files\nhosts: files\n") // systemd's module knows nobody
	w.Run("id", "-un").Expect(1)
	query(w, "select 'as ' || user").Expect(0, "as postgres")
}
