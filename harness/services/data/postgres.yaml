programs: [postgres, initdb]
dirs:
  - /usr/lib/postgresql/*/bin
  - /usr/pgsql-*/bin
  - /opt/homebrew/opt/postgresql@*/bin
  - /usr/local/opt/postgresql@*/bin
  - /home/linuxbrew/.linuxbrew/opt/postgresql@*/bin
packages: {apt: postgresql, dnf: postgresql-server, brew: postgresql@17, conda: postgresql}
version: {args: --version}
usualport: 5432
drivers:
  go: [github.com/jackc/pgx, github.com/lib/pq, gorm.io/driver/postgres, github.com/uptrace/bun/driver/pgdriver]
  npm: [pg, postgres, pg-promise, slonik]

dsn: postgres://$USERNAME@127.0.0.1:$PORT/$DATABASE?sslmode=disable
# The machine's time zone and the caller's language must not reach the server or its snapshot.
# conda-forge's psql would look for Kerberos plugins in its etc, which may be in the real home.
env: {TZ: UTC, GSS_MECH_CONFIG: /dev/null}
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
advice:
  "unrecognized option '--wal-segsize": This service needs PostgreSQL 11 or later; change or remove version.
  could not look up effective user ID: >-
    Your account is not in the user database. Install the package libnss-wrapper (nss_wrapper on Fedora), with which
    scratchkit lends initdb an entry.

image: {POSTGRES_DB: database, POSTGRES_USER: username, POSTGRES_PASSWORD: password}
provision:
  database: postgres
  superuser: postgres
  client: psql
  steps:
    - with: database
      run: &superuser [psql, -Xqw, -v, ON_ERROR_STOP=1, -U, postgres, -d, postgres]
      input: |
        SELECT 'CREATE DATABASE "$DATABASE"' WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = '$DATABASE')
          \gexec
    # The test tools of many frameworks make databases of their own.
    - with: username
      run: *superuser
      input: |
        CREATE ROLE "$USERNAME" LOGIN CREATEDB PASSWORD $$verifier$$$PASSWORD_POSTGRES$$verifier$$;
        ALTER DATABASE "$DATABASE" OWNER TO "$USERNAME";
  seed: [psql, -Xqw, -v, ON_ERROR_STOP=1, -f, $SEED]

# The method `password` works with every client and needs no stretching. Some clients refuse SCRAM without it.
login:
  user: postgres
  files: {verifier: $PASSWORD_POSTGRES}
  # Old versions of initdb read only 99 bytes of the file, and a SCRAM verifier is longer.
  old: {before: 14, files: {verifier: $PASSWORD_MD5}}
  program: initdb
  args: -A password --pwfile=$LOGIN/verifier
  conflicts: --pwfile --pwprompt -W
  clients:
    PGHOST: 127.0.0.1
    PGPORT: $PORT
    PGUSER: $USERNAME
    PGPASSWORD: $PASSWORD
    PGDATABASE: $DATABASE
    PGSSLMODE: disable
    # These would win over the others.
    PGHOSTADDR: ""
    PGSERVICE: ""

databases:
  client: psql -X -q -w -h 127.0.0.1 -p $PORT -U postgres -d template1 -v template=$TEMPLATE
  env: {PGPASSWORD: $PASSWORD, PGOPTIONS: -c client_min_messages=error -c statement_timeout=0}
  echo: \echo
  # The first connection to a database writes a cache of its catalog, which each copy then has.
  prepare: |
    \connect :"template"
    \connect template1
    ALTER DATABASE :"template" ALLOW_CONNECTIONS false;
    SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = :'template' \gset
  # file_copy skips the write-ahead log, and was the only strategy before version 15.
  # CREATE DATABASE copies neither the owner, nor the grants, nor what ALTER DATABASE has set.
  create: |
    SELECT format('CREATE DATABASE $COPY TEMPLATE %I OWNER %I CONNECTION LIMIT %s %s',
        datname, pg_get_userbyid(datdba), datconnlimit,
        CASE WHEN :SERVER_VERSION_NUM >= 150000 THEN 'STRATEGY file_copy' END)
      FROM pg_database WHERE datname = :'template' \gexec
    UPDATE pg_database c SET datacl = t.datacl FROM pg_database t
      WHERE c.datname = '$COPY' AND t.datname = :'template' AND t.datacl IS NOT NULL;
    INSERT INTO pg_db_role_setting SELECT c.oid, setrole, setconfig
      FROM pg_database c, pg_database t JOIN pg_db_role_setting ON setdatabase = t.oid
      WHERE c.datname = '$COPY' AND t.datname = :'template';
  drop: DROP DATABASE IF EXISTS $COPY WITH (FORCE);

container:
  images: [postgres, postgresql]
  variants: [postgis, pgvector, timescaledb, timescaledb-ha]
  settings:
    {POSTGRESQL_DATABASE: database, POSTGRESQL_USERNAME: username, POSTGRESQL_PASSWORD: password, PGPORT: port, -p: port}
  defaults: {database: $username}
  options: -c (max_|wal_level|default_|timezone|TimeZone|search_path|\w+_timeout|shared_preload_libraries)
  seeds: /docker-entrypoint-initdb.d
  account: Unlike in the image, username is no superuser. The account postgres is one, with the same password.
