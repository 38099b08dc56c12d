set -eux
curl -fsS "$SCRATCH_URL/" | grep 'Hello from Caddy'
echo kept >"$SCRATCH_ROOT/site/note.txt"
scratch restart
test "$(curl -fsS "$SCRATCH_URL/note.txt")" = kept
