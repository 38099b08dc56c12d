# The rabbitmq-server on PATH may be a wrapper that drops its arguments. Only the real one has rabbitmq-env beside it.
programs: [rabbitmq-server, rabbitmq-env]
dirs: [/usr/lib/rabbitmq/bin]
packages: {apt: rabbitmq-server, dnf: rabbitmq-server, brew: rabbitmq, conda: rabbitmq-server}
version: {files: plugins/rabbit-*}
usualport: 5672
drivers:
  go: [github.com/rabbitmq/amqp091-go, github.com/streadway/amqp]
  npm: [amqplib, rabbitmq-client]

dsn: amqp://$USERNAME:${PASSWORD_URL:-guest}@127.0.0.1:$PORT
ports: [dist, epmd]
env:
  RABBITMQ_NODENAME: rabbit@localhost
  RABBITMQ_NODE_IP_ADDRESS: 127.0.0.1
  RABBITMQ_NODE_PORT: $PORT
  RABBITMQ_DIST_PORT: $PORT_DIST
  RABBITMQ_MNESIA_BASE: $SCRATCH_ROOT/data
  RABBITMQ_LOG_BASE: $SCRATCH_ROOT/data
  RABBITMQ_LOGS: "-"
  RABBITMQ_CONF_ENV_FILE: $SCRATCH_ROOT/.scratchkit/login/rabbitmq-env.conf
  # These files do not exist. Naming them keeps the machine's own in /etc/rabbitmq from being read.
  RABBITMQ_CONFIG_FILE: $SCRATCH_ROOT/rabbitmq
  RABBITMQ_CONFIG_FILES: $SCRATCH_ROOT/conf.d
  RABBITMQ_ADVANCED_CONFIG_FILE: $SCRATCH_ROOT/advanced.config
  RABBITMQ_ENABLED_PLUGINS_FILE: $SCRATCH_ROOT/enabled_plugins
  # By default every copy binds its threads to the same processors.
  RABBITMQ_SCHEDULER_BIND_TYPE: u
  # Erlang's name server is otherwise one for the machine, on every address.
  ERL_EPMD_ADDRESS: 127.0.0.1
  ERL_EPMD_PORT: $PORT_EPMD
  # Erlang would ask DNS about the machine's own name.
  RES_OPTIONS: attempts:0
  ERL_CRASH_DUMP_SECONDS: 0
run: rabbitmq-server -kernel inet_dist_use_interface {127,0,0,1}
ready: {log: Server startup complete, timeout: 3m}
stop: {reset: KILL}
snapshot: true

provision: {superuser: guest}
# RABBITMQ_DEFAULT_PASS would garble a password outside ASCII.
login:
  user: guest
  env: {RABBITMQ_DEFAULT_USER: $USERNAME}
  files:
    login.config: |
      [{rabbit, [{default_pass, <<$PASSWORD_QUOTED/utf8>>}]}].
    # Erlang would start its name server in a session of its own, which outlives the run where a tree is a process
    # group. So the start script, which reads this file, starts it first. Erlang then reads the file a second time.
    rabbitmq-env.conf: |
      [ ! -f "$$SCRATCH_ROOT/rabbitmq-env.conf" ] || . "$$SCRATCH_ROOT/rabbitmq-env.conf"
      [ -n "$$EPMD_IS_STARTED" ] || epmd &
      export EPMD_IS_STARTED=1
  program: rabbitmq-server
  args: -config $LOGIN/login.config

container:
  images: [rabbitmq]
  settings: {RABBITMQ_DEFAULT_USER: username, RABBITMQ_DEFAULT_PASS: password}
