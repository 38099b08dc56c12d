apps:
  etcd:
    ports: [peer]
    run: >-
      etcd --data-dir $SCRATCH_ROOT/etcd
      --listen-client-urls http://127.0.0.1:$PORT --advertise-client-urls http://127.0.0.1:$PORT
      --listen-peer-urls http://127.0.0.1:$PORT_PEER --initial-advertise-peer-urls http://127.0.0.1:$PORT_PEER
      --initial-cluster default=http://127.0.0.1:$PORT_PEER
      --enable-grpc-gateway=false
    ready: {http: /health} # it accepts connections well before it is healthy
    suite: sh suite.sh
