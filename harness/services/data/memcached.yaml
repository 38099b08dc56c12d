programs: [memcached]
packages: {apt: memcached, dnf: memcached, brew: memcached, conda: memcached}
version: {args: --version}
usualport: 11211
drivers:
  go: [github.com/bradfitz/gomemcache]
  npm: [memcached, memjs]

dsn: 127.0.0.1:$PORT
# As root it needs --user. As anyone else it ignores that.
run: memcached --listen 127.0.0.1 --port $PORT --udp-port 0 --user root
stop: {signal: KILL} # it saves nothing, and takes up to a second to notice TERM
snapshot: true

container:
  images: [memcached]
