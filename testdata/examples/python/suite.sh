set -eux
test "$(curl -fsS "$SCRATCH_URL/visit")" = 1
scratch restart
test "$(curl -fsS "$SCRATCH_URL/visit")" = 2
