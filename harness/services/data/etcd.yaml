programs: [etcd]
packages: {apt: etcd-server, dnf: etcd, brew: etcd, conda: etcd}
version: {args: --version}
usualport: 2379
drivers:
  go: [go.etcd.io/etcd/client]
  npm: [etcd3]

dsn: http://127.0.0.1:$PORT
ports: [peer]
# etcd has no password before it runs. It gives no reply to a web page, even one that reaches it under its own name.
# Its JSON gateway is off, because that would still carry out such a page's write.
# A single member waits for an election, so the time-out is short.
run: >-
  etcd --data-dir $SCRATCH_ROOT/data --unsafe-no-fsync --heartbeat-interval 2 --election-timeout 10
  --listen-client-urls http://127.0.0.1:$PORT --advertise-client-urls http://127.0.0.1:$PORT
  --listen-peer-urls http://127.0.0.1:$PORT_PEER --initial-advertise-peer-urls http://127.0.0.1:$PORT_PEER
  --initial-cluster default=http://127.0.0.1:$PORT_PEER
  --cors http://127.0.0.1:$PORT --host-whitelist 127.0.0.1,localhost --enable-grpc-gateway=false
ready: {http: /health}
snapshot: true

container:
  images: [etcd]
