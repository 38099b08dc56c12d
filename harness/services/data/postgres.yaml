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
  client: psql -XAtqw -h 127.0.0.1 -p $PORT -U postgres -d template1 -v template=$TEMPLATE
  env:
    PGPASSWORD: $PASSWORD
    PGOPTIONS: >-
      -c client_min_messages=error -c search_path=public -c statement_timeout=0 -c lock_timeout=0
      -c default_transaction_read_only=off
  echo: \echo
  # The clients work in scratch_work, because a connection to template1 would fail a test's own CREATE DATABASE.
  # The first connection to a database writes a cache of its catalog, which each copy then has.
  # scratch_template loses its files, so it cannot be the original, which autovacuum visits and tests may use.
  # file_copy reads only the files that are there, and was the only strategy before version 15.
  # With no files to copy, CREATE DATABASE would only add rows and wait for two checkpoints, so begin_copy adds them.
  # CREATE DATABASE copies neither the owner, nor the grants, nor the comment, nor what ALTER DATABASE has set.
  # REASSIGN OWNED in one copy would change every database that pg_shdepend lists for the owner, so it lists no copy.
  # Recovery from a crash would empty the unlogged tables of the copies that wait for a test.
  # DROP DATABASE sleeps for 100 ms if it finds a connection, even one that is closing.
  prepare: |
    \connect :"template"
    \connect template1
    SELECT concat('CREATE DATABASE scratch_work TEMPLATE template0 ',
        CASE WHEN :SERVER_VERSION_NUM >= 150000 THEN 'STRATEGY file_copy' END) \gexec
    \connect scratch_work
    \set moved
    ALTER SYSTEM SET restart_after_crash = off;
    SELECT pg_reload_conf() \gset
    CREATE FUNCTION begin_copy(source name, target name) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE version int := current_setting('server_version_num'); d pg_database; original oid;
    BEGIN
      SELECT * INTO d FROM pg_database WHERE datname = source;
      IF version < 120000 OR pg_database_size(source) > 0 THEN
        RETURN format('CREATE DATABASE %I TEMPLATE %I OWNER %I CONNECTION LIMIT %s %s', target, source,
          pg_get_userbyid(d.datdba), d.datconnlimit, CASE WHEN version >= 150000 THEN 'STRATEGY file_copy' END);
      END IF;
      original := d.oid;
      d.oid := pg_nextoid('pg_database', 'oid', 'pg_database_oid_index');
      d.datname := target;
      d.datallowconn := true;
      INSERT INTO pg_database SELECT d.*;
      INSERT INTO pg_shdepend
        SELECT d.oid, classid, objid, objsubid, refclassid, refobjid, deptype FROM pg_shdepend WHERE dbid = original;
      RETURN NULL;
    END $$;
    CREATE FUNCTION finish_copy(source name, target name) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE original oid; acl aclitem[]; made oid;
    BEGIN
      SELECT oid, datacl INTO STRICT original, acl FROM pg_database WHERE datname = source;
      SELECT oid INTO STRICT made FROM pg_database WHERE datname = target;
      UPDATE pg_database SET datacl = acl WHERE oid = made AND datacl IS DISTINCT FROM acl;
      INSERT INTO pg_db_role_setting SELECT made, setrole, setconfig FROM pg_db_role_setting
        WHERE setdatabase = original;
      EXECUTE format('COMMENT ON DATABASE %I IS %L', target, shobj_description(original, 'pg_database'));
      DELETE FROM pg_shdepend WHERE dbid = 0 AND classid = 'pg_database'::regclass AND objid = made;
      RETURN format('directory: %s/base/%s', current_setting('data_directory'), made);
    END $$;
    CREATE FUNCTION disconnect(target oid) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
      FOR attempt IN 1..100 LOOP
        PERFORM pg_terminate_backend(pid) FROM pg_stat_get_activity(NULL) WHERE datid = target;
        EXIT WHEN NOT FOUND;
        PERFORM pg_sleep(0.001), pg_stat_clear_snapshot();
      END LOOP;
    END $$;
    CREATE FUNCTION begin_drop(target name, id text) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN
      RETURN QUERY SELECT format('ALTER DATABASE %I IS_TEMPLATE false', datname)
        FROM pg_database WHERE datistemplate AND (datname = target OR oid::text = id);
      RETURN QUERY SELECT format('DROP DATABASE %I %s%s', datname, disconnect(oid),
          CASE WHEN current_setting('server_version_num')::int >= 130000 THEN 'WITH (FORCE)' END)
        FROM pg_database WHERE datname = target OR oid::text = id;
    END $$;
    ALTER DATABASE :"template" ALLOW_CONNECTIONS false;
    SELECT disconnect(oid) FROM pg_database WHERE datname = :'template' \gset
    SELECT begin_copy(:'template', 'scratch_template') || ' ALLOW_CONNECTIONS false' \gexec
    SELECT finish_copy(:'template', 'scratch_template');
    ALTER DATABASE :"template" ALLOW_CONNECTIONS true;
  create: |
    \if :{?moved} \else \connect scratch_work \set moved \endif
    SELECT begin_copy('scratch_template', '$COPY') \gexec
    SELECT finish_copy('scratch_template', '$COPY');
  # A test may have renamed its copy, or made another of the same name.
  drop: |
    \if :{?moved} \else \connect scratch_work \set moved \endif
    SELECT begin_drop('$COPY', '$DIR') \gexec

container:
  images: [postgres, postgresql]
  variants: [postgis, pgvector, timescaledb, timescaledb-ha]
  settings:
    {POSTGRESQL_DATABASE: database, POSTGRESQL_USERNAME: username, POSTGRESQL_PASSWORD: password, PGPORT: port, -p: port}
  defaults: {database: $username}
  options: -c (max_|wal_level|default_|timezone|TimeZone|search_path|\w+_timeout|shared_preload_libraries)
  seeds: /docker-entrypoint-initdb.d
  account: Unlike in the image, username is no superuser. The account postgres is one, with the same password.
