apps:
  redis:
    use: redis
    suite: sh suite.sh

  # The launcher exits at once. The daemon is watched and stopped all the same.
  daemon:
    use: redis
    args: --daemonize yes --pidfile $SCRATCH_ROOT/redis.pid
    ready: {command: redis-cli -e -p $PORT ping}
    suite: sh suite.sh
