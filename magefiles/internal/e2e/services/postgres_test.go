//go:build integration && linux

package services_test

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestPostgresAnswersAsItDoesInProduction(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w, "postgres")
	world.Need(t, "pgbench")
	// The second init command stands for a package whose sample configuration collects the log.
	w.Env["TZ"] = "America/New_York"
	w.Write("scratch.yaml", `
apps:
  svc:
    use: postgres
    args: -c wal_level=logical
    pass: [TZ]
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
