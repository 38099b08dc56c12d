# Debian keeps initdb and postgres in /usr/lib/postgresql/VERSION/bin: put that on PATH.
apps:
  postgres:
    init:
      - initdb -D $SCRATCH_ROOT/pg -U app -A trust --no-sync
    run: postgres -D $SCRATCH_ROOT/pg -h 127.0.0.1 -p $PORT -k $TMPDIR -F
    ready: {command: pg_isready -h 127.0.0.1 -p $PORT -U app -d postgres}
    stop: {signal: INT} # TERM would wait for idle clients
    user: nobody # PostgreSQL refuses to run as root
    suite: sh suite.sh
