set -eux
test "$(redis-cli -p "$SCRATCH_PORT" incr visits)" = 1
scratch restart
test "$(redis-cli -p "$SCRATCH_PORT" incr visits)" = 2
