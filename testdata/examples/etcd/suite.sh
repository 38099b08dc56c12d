set -eux
etcdctl --endpoints "$SCRATCH_URL" put note kept
scratch restart
etcdctl --endpoints "$SCRATCH_URL" get note | grep kept
curl -fsS "http://127.0.0.1:$SCRATCH_PORT_PEER/members" | grep ":$SCRATCH_PORT_PEER"
