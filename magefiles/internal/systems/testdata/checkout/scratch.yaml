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
    signals: {run: dash loop.sh, policy: standard}
