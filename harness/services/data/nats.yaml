programs: [nats-server]
packages: {apt: nats-server, dnf: nats-server, brew: nats-server, conda: nats-server}
drivers:
  go: [github.com/nats-io/nats.go]
  npm: [nats, "@nats-io/transport-node"]

dsn: nats://127.0.0.1:$PORT
run: nats-server --addr 127.0.0.1 --port $PORT --jetstream --store_dir $SCRATCH_ROOT/data
ready: {log: Server is ready}
snapshot: true
