apps:
  rust:
    run: cargo run --locked
    toolchains: [rust]
    ready: {http: /healthz, timeout: 3m} # the first boot compiles
    suite: sh suite.sh
