package copies

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scratchkit/scratchkit/harness/harnesstest"
	"github.com/scratchkit/scratchkit/harness/services"
)

var (
	version = flag.String("version", "", "a version of PostgreSQL; it turns on the test of recycled copies")
	space   = flag.String("tablespace", "pg_default", "the tablespace of one of its tables")
	seed    = flag.Uint64("seed", rand.Uint64(), "fixes what that test does to each copy")
)

// changes leave a copy usable. In them and in endings, @ is the name of the copy.
var changes = []string{
	"insert into notes select n, 'mine' from generate_series(2, 3000) n on conflict do nothing",
	"update notes set name = 'changed'; checkpoint",
	"truncate notes",
	"alter table notes add extra int default 1; create table more (id serial primary key)",
	"select nextval('counter')",
	"insert into unlogged values (2)",
	"select lo_create(0), lo_put(7, 0, 'LARGE')",
	"vacuum full pg_class; vacuum full pg_database; vacuum full pg_shdepend",
	"cluster notes using notes_pkey; reindex table pg_attribute; vacuum freeze",
	"drop extension citext; create extension hstore; create temp table brief as select 1",
	"comment on database @ is 'mine'",
	"analyze",
	"alter database @ set work_mem = '9MB'; alter role postgres in database @ set enable_sort = off",
	"alter database @ owner to postgres; revoke all on database @ from reader; alter database @ connection limit 9",
	"alter database postgres set work_mem = '11MB'",
}

// endings are the last that a test does to its copy. The empty one leaves a transaction open.
var endings = []string{
	"",
	"drop schema public cascade",
	"begin; insert into notes values (-1); prepare transaction '@'",
	"alter database @ is_template true",
	"reassign owned by keeper to postgres; drop owned by reader",
	`\c postgres \\ alter database @ allow_connections false`,
	`\c postgres \\ alter database @ rename to @_renamed`,
	`\c postgres \\ drop database @`,
	`\c postgres \\ drop database @; create database @`,
	`\c postgres \\ create database @_twin template @`,
	`\c postgres \\ alter database @ set tablespace elsewhere`,
	"select pg_terminate_backend(pid) from pg_stat_activity where datname is not null and pid <> pg_backend_pid()",
}

const (
	moreSeed = `create sequence counter; create unlogged table unlogged as select 1 as n;
		create extension citext; select lo_from_bytea(7, 'large'); comment on database postgres is 'seeded';
		set allow_in_place_tablespaces = on; create tablespace elsewhere location '';
		create table far tablespace %s as select 'far' as name; grant select on far to reader;`
	state = `select (` + names + `), (select sum(n) from unlogged), (table far), nextval('counter'),
		(select count(*) from pg_class), (select count(*) from pg_largeobject_metadata), current_setting('work_mem'),
		current_setting('enable_sort'), datdba, datacl, datconnlimit, datistemplate, encoding, datcollate,
		(select count(*) from pg_shdepend where dbid = d.oid), lo_get(7), 'a'::citext = 'A',
		shobj_description(oid, 'pg_database')
		from pg_database d where datname = current_database()`
)

func TestARecycledCopyShowsNothingOfAnEarlierTest(t *testing.T) {
	if *version == "" {
		t.Skip("it needs -version")
	}
	t.Logf("-seed=%d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	must(t, os.WriteFile("more.sql", fmt.Appendf(nil, moreSeed, *space), 0o644))
	spec := services.Postgres("recycled", "-c", "max_prepared_transactions=10")
	spec.Version, spec.Seed = *version, []string{"seed.sql", "more.sql"}
	db := harnesstest.Start(t, spec)
	want, observer := query(t, db.DSN(), state), harnesstest.Database(t, db)
	base := query(t, observer, "show data_directory") + "/base/"

	var (
		wantFiles string
		earlier   []os.FileInfo
		recycled  int
		dropped   []string
	)
	order := random.Perm(len(endings))
	// The copies after the last ending get the files that it has left.
	for round := 0; round < len(endings)+8 || recycled == 0; round++ {
		if round == 200 {
			t.Fatal("no copy had the files of an earlier one")
		}
		dsn, drop, err := db.Database(t.Context())
		must(t, err)
		name := parse(t, dsn).Path[1:]
		oid := query(t, observer, "select oid from pg_database where datname = '"+name+"'")
		dir := base + oid
		if round == 0 {
			wantFiles = checksums(t, dir)
		}
		expect(t, checksums(t, dir), wantFiles)
		info, err := os.Lstat(dir)
		must(t, err)
		if slices.ContainsFunc(earlier, func(old os.FileInfo) bool { return os.SameFile(old, info) }) {
			recycled++
		}
		earlier = append(earlier, info)

		steps := []string{state, "update far set name = 'near'"}
		for _, i := range random.Perm(len(changes))[:4] {
			steps = append(steps, changes[i])
		}
		ending := ""
		if round < len(endings) {
			ending = endings[order[round]]
		}
		if strings.Contains(ending, "set tablespace") {
			steps = append(steps, "drop table far") // the database cannot move to where it has a table
		}
		script := strings.ReplaceAll(strings.Join(append(steps, ending), ";\n"), "@", name)
		t.Log(strings.TrimPrefix(script, state))
		must(t, os.WriteFile("round.sql", []byte(script), 0o644))
		printed := run(t, psql(), "-XAtq", "-v", "ON_ERROR_STOP=1", "-f", "round.sql", dsn)
		got, _, _ := strings.Cut(printed, "\n")
		expect(t, got, want)
		if ending == "" {
			connect(t, dsn)
		}
		drop()
		if !strings.Contains(ending, "prepare transaction") {
			dropped = append(dropped, oid)
		}
	}
	eventually(t, "the drops", func() bool {
		return query(t, observer, "select oid from pg_database where oid in ("+strings.Join(dropped, ",")+")") == "" &&
			!slices.ContainsFunc(dropped, func(oid string) bool {
				_, err := os.Lstat(base + oid)
				return err == nil
			})
	})
}

// checksums describes the files of a database to which nothing has connected.
func checksums(t *testing.T, dir string) string {
	files, err := os.ReadDir(dir)
	must(t, err)
	var all strings.Builder
	for _, file := range files {
		data, err := os.ReadFile(dir + "/" + file.Name())
		must(t, err)
		fmt.Fprintf(&all, "%s=%x ", file.Name(), crc32.ChecksumIEEE(data))
	}
	return all.String()
}
