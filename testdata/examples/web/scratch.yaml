apps:
  db: {use: postgres}
  cache: {use: redis}

  web:
    needs: [db, cache]
    build: go build -o $SCRATCH_BUILD/ .
    run: $SCRATCH_BUILD/guestbook
    ready: {http: /guests}
    suite: sh suite.sh
