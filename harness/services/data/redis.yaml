programs: [redis-server|valkey-server]
packages: {apt: redis-server, dnf: valkey, brew: redis, conda: redis-server}
version: {args: --version}
usualport: 6379
drivers:
  go: [github.com/redis/go-redis, github.com/go-redis/redis, github.com/gomodule/redigo, github.com/redis/rueidis,
    github.com/valkey-io/valkey-go]
  npm: [redis, ioredis, iovalkey, bullmq]

dsn: redis://127.0.0.1:$PORT/0
homes: {data: scratch}
# A save point that is never reached, so that it saves only when it stops.
run: [redis-server, --bind, 127.0.0.1, --port, $PORT, --dir, $SCRATCH_ROOT/data, --save, "31536000 1"]
ready: {log: Ready to accept connections}
stop: {reset: KILL}
snapshot: true

login:
  user: default
  files: {redis.conf: "requirepass $PASSWORD_QUOTED\n"}
  program: redis-server|valkey-server
  args: --include $LOGIN/redis.conf
  conflicts: --requirepass --aclfile
  clients: {REDISCLI_AUTH: $PASSWORD, VALKEYCLI_AUTH: $PASSWORD}

container:
  images: [redis]
  variants: [valkey, redis-stack, redis-stack-server]
  settings: {REDIS_PASSWORD: password, VALKEY_PASSWORD: password, --requirepass: password, --port: port}
  options: --(maxmemory|databases|notify-keyspace-events)
