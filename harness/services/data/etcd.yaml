programs: [etcd]
packages: {apt: etcd-server, dnf: etcd, brew: etcd, conda: etcd}
drivers:
  go: [go.etcd.io/etcd/client]
  npm: [etcd3]

dsn: http://127.0.0.1:$PORT
ports: [peer]
# etcd has no password before it runs. It gives no reply to a web page, even one that reaches it under its own name.
# A single member waits for an election, so the time-out is short.
run: >-
  etcd --data-dir $SCRATCH_ROOT/data --unsafe-no-fsync --heartbeat-interval 2 --election-timeout 10
  --listen-client-urls http://127.0.0.1:$PORT --advertise-client-urls http://127.0.0.1:$PORT
  --listen-peer-urls http://127.0.0.1:$PORT_PEER --initial-advertise-peer-urls http://127.0.0.1:$PORT_PEER
  --initial-cluster default=http://127.0.0.1:$PORT_PEER
  --cors http://127.0.0.1:$PORT --host-whitelist 127.0.0.1,localhost
ready: {http: /health}
snapshot: true
