fallback: env

apps:
  web: &web
    run: testapp
    ready: {http: /healthz, timeout: 5m}
    suite: testapp get
  web-as-nobody:
    <<: *web
    user: nobody

test:
  lease: [".::TestLease", ".::TestClosedPort"]
  programs:
    arguments: {run: arguments <any>}
  suites:
    loop: {run: dash loop.sh}
    handlers: {run: signals 1000, lease: ["..."]}
    endings: {run: handlers, lease: ["..."]}
