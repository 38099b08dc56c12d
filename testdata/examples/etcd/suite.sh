set -eux
# Keys and values are in base64: "note" and "kept".
curl -fsS "$SCRATCH_URL/v3/kv/put" -d '{"key": "bm90ZQ==", "value": "a2VwdA=="}'
scratch restart
curl -fsS "$SCRATCH_URL/v3/kv/range" -d '{"key": "bm90ZQ=="}' | grep a2VwdA==
curl -fsS "http://127.0.0.1:$SCRATCH_PORT_PEER/members" | grep ":$SCRATCH_PORT_PEER"
