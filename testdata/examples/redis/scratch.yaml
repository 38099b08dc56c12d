apps:
  redis:
    run: redis-server --bind 127.0.0.1 --port $PORT --dir $SCRATCH_ROOT --appendonly yes
    ready: {log: Ready to accept connections}
    suite: sh suite.sh

  # The launcher exits at once. The daemon is watched and stopped all the same.
  daemon:
    run: >-
      redis-server --bind 127.0.0.1 --port $PORT --dir $SCRATCH_ROOT --appendonly yes
      --daemonize yes --pidfile $SCRATCH_ROOT/redis.pid
    ready: {command: redis-cli -e -p $PORT ping}
    suite: sh suite.sh
