programs: [nats-server]
packages: {apt: nats-server, dnf: nats-server, brew: nats-server, conda: nats-server}
version: {args: --version}
usualport: 4222
drivers:
  go: [github.com/nats-io/nats.go]
  npm: [nats, "@nats-io/transport-node"]

dsn: nats://127.0.0.1:$PORT
run: nats-server --addr 127.0.0.1 --port $PORT --jetstream --store_dir $SCRATCH_ROOT/data
ready: {log: Server is ready}
snapshot: true

provision: {superuser: scratchkit}
login:
  user: scratchkit
  files: {nats.conf: "authorization { user: \"$USERNAME\", password: $PASSWORD_QUOTED }\n"}
  program: nats-server
  args: --config $LOGIN/nats.conf
  conflicts: -c --c -config --config -auth --auth -user --user -pass --pass
  clients: {NATS_URL: "nats://127.0.0.1:$PORT", NATS_USER: $USERNAME, NATS_PASSWORD: $PASSWORD, NATS_CONTEXT: ""}

container:
  images: [nats]
  settings: {-p: port, --port: port, --user: username, --pass: password}
