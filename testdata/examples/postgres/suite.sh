set -eux
sql() { psql -XAtq -h 127.0.0.1 -p "$SCRATCH_PORT" -U app -d postgres -c "$1"; }
sql "create table notes (body text); insert into notes values ('kept')"
scratch restart
test "$(sql 'select body from notes')" = kept
