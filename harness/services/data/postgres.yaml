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
# The machine's time zone and the caller's language must not reach the server or its snapshot.
env: {TZ: UTC}
# Small log segments keep the snapshot small.
init:
  - initdb -D $SCRATCH_ROOT/data -U postgres -E UTF8 --lc-messages=C --no-sync --wal-segsize=1
# synchronous_commit stays on: without it, logical decoding does not see a commit at once.
# Some packages turn on logging_collector, which takes the log away from the probe.
run: >-
  postgres -D $SCRATCH_ROOT/data -h 127.0.0.1 -p $PORT -c unix_socket_directories=
  -c fsync=off -c full_page_writes=off -c shared_buffers=32MB -c max_connections=200
  -c logging_collector=off -c log_destination=stderr -c lc_messages=C
ready: {log: ready to accept connections}
# TERM would wait for idle clients. QUIT writes nothing, but unlike KILL it frees the shared memory.
stop: {signal: INT, reset: QUIT}
user: nobody # it refuses to run as root
snapshot: true

# The method `password` works with every client and needs no stretching. Some clients refuse SCRAM without it.
login:
  user: postgres
  files: {verifier: $PASSWORD_POSTGRES}
  program: initdb
  args: -A password --pwfile=$LOGIN/verifier
  conflicts: --pwfile --pwprompt -W
  clients:
    PGHOST: 127.0.0.1
    PGPORT: $PORT
    PGUSER: postgres
    PGPASSWORD: $PASSWORD
    PGDATABASE: postgres
    PGSSLMODE: disable
    # These would win over the others.
    PGHOSTADDR: ""
    PGSERVICE: ""
