programs: [postgres, initdb]
dirs:
  - /usr/lib/postgresql/*/bin
  - /usr/pgsql-*/bin
  - /opt/homebrew/opt/postgresql@*/bin
  - /usr/local/opt/postgresql@*/bin
  - /home/linuxbrew/.linuxbrew/opt/postgresql@*/bin
packages: {apt: postgresql, dnf: postgresql-server, brew: postgresql@17, conda: postgresql}
drivers:
  go: [github.com/jackc/pgx, github.com/lib/pq, gorm.io/driver/postgres, github.com/uptrace/bun/driver/pgdriver]
  npm: [pg, postgres, pg-promise, slonik]

dsn: postgres://postgres@127.0.0.1:$PORT/postgres?sslmode=disable
# Small log segments keep the snapshot small.
init:
  - initdb -D $SCRATCH_ROOT/data -U postgres -A trust -E UTF8 --no-sync --wal-segsize=1
run: >-
  postgres -D $SCRATCH_ROOT/data -h 127.0.0.1 -p $PORT -c unix_socket_directories=
  -c fsync=off -c synchronous_commit=off -c full_page_writes=off -c shared_buffers=32MB
ready: {log: ready to accept connections}
# TERM would wait for idle clients. QUIT writes nothing, but unlike KILL it frees the shared memory.
stop: {signal: INT, reset: QUIT}
user: nobody # it refuses to run as root
snapshot: true
