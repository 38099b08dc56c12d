set -eux
sql() { psql -XAtq -c "$1"; }
sql "create table notes (body text); insert into notes values ('kept')"
scratch restart
test "$(sql 'select body from notes')" = kept
