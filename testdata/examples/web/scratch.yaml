# Debian keeps initdb and postgres in /usr/lib/postgresql/VERSION/bin: put that on PATH.
apps:
  db:
    init:
      - initdb -D $SCRATCH_ROOT/pg -U app -A trust --no-sync
    run: postgres -D $SCRATCH_ROOT/pg -h 127.0.0.1 -p $PORT -k $TMPDIR -F
    ready: {command: pg_isready -h 127.0.0.1 -p $PORT -U app -d postgres}
    stop: {signal: INT}
    user: nobody

  cache:
    run: redis-server --bind 127.0.0.1 --port $PORT --dir $SCRATCH_ROOT

  web:
    needs: [db, cache]
    build: go build -o $SCRATCH_BUILD/ .
    run: $SCRATCH_BUILD/guestbook
    env:
      DATABASE_URL: postgres://app@127.0.0.1:$DB_PORT/postgres
      REDIS_URL: redis://127.0.0.1:$CACHE_PORT
    ready: {http: /guests}
    suite: sh suite.sh
