# Run `npm install` once first. Then: SCRATCH_ARTIFACTS=/tmp/shop scratch run web
apps:
  db: {use: postgres}
  queue: {use: redis}

  migrate:
    kind: job
    needs: [db]
    run: psql -q -v ON_ERROR_STOP=1 -f db/schema.sql -f db/seed.sql
    snapshot: {inputs: [db/**]}

  mailer:
    kind: worker
    needs: [migrate, queue]
    build: go build -o $SCRATCH_BUILD/ ./cmd/mailer
    run: $SCRATCH_BUILD/mailer
    ready: {log: waiting for orders}

  api:
    needs: [mailer]
    build: go build -cover -o $SCRATCH_BUILD/ ./cmd/api
    init: mkdir $SCRATCH_ROOT/cover
    run: $SCRATCH_BUILD/api
    env:
      CORS_ORIGIN: ${WEB_URL:-}  # empty when api runs without web
      GOCOVERDIR: $SCRATCH_ROOT/cover
    ready: {http: /healthz}
    artifacts: [cover/**]

  web:
    needs: [api]
    # Each Playwright worker gets a stack of its own, and by default Vite refuses to serve one folder twice.
    run: node_modules/.bin/vite --host 127.0.0.1 --port $PORT --strictPort --bypass-lock
    env: {VITE_API_URL: $API_URL}
    toolchains: [node]
    ready: {http: /, headers: {Accept: text/html}}
    suites:
      api: {run: go test -vet=off ./e2e}
      ui: {run: npx playwright test, toolchains: [playwright], timeout: 10m}
