apps:
  go:
    run: go run .
    toolchains: [go]
    ready: {http: /healthz, timeout: 3m} # the first boot compiles
    suite: sh suite.sh
