set -eux
# Another run's data would show in the count or in the list.
test "$(curl -fsS "$SCRATCH_URL/guests" -d "name=first-$SCRATCH_PORT")" = 1
scratch restart
test "$(curl -fsS "$SCRATCH_URL/guests" -d "name=second-$SCRATCH_PORT")" = 2
test "$(curl -fsS "$SCRATCH_URL/guests" | xargs)" = "first-$SCRATCH_PORT second-$SCRATCH_PORT"
