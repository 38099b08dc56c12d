programs: [mariadbd, mariadb-install-db]
dirs: [/usr/libexec, /opt/homebrew/opt/mariadb@*/bin, /usr/local/opt/mariadb@*/bin]
packages: {apt: mariadb-server-core mariadb-client-core, dnf: mariadb-server, brew: mariadb}
drivers:
  go: [github.com/go-sql-driver/mysql, gorm.io/driver/mysql]
  npm: [mysql, mysql2, mariadb]

dsn: root@tcp(127.0.0.1:$PORT)/test
url: mysql://root@127.0.0.1:$PORT/test
# --force skips a DNS look-up of the machine's name. Small InnoDB logs keep the snapshot small.
# Native AIO is off because it uses io_uring, which the guard cannot judge.
init:
  - >-
    mariadb-install-db --no-defaults --datadir=$SCRATCH_ROOT/data --auth-root-authentication-method=normal
    --force --innodb-log-file-size=4M --innodb-undo-tablespaces=0
    --innodb-use-native-aio=0 --innodb-flush-method=nosync --debug-no-sync
run: >-
  mariadbd --no-defaults --datadir=$SCRATCH_ROOT/data --bind-address=127.0.0.1 --port=$PORT --socket=mariadb.sock
  --skip-name-resolve --character-set-server=utf8mb4 --innodb-log-file-size=4M --innodb-undo-tablespaces=0
  --innodb-use-native-aio=0 --innodb-flush-method=nosync --debug-no-sync --innodb-flush-log-at-trx-commit=0
ready: {log: ready for connections}
stop: {grace: 20s, reset: KILL}
user: nobody # it refuses to run as root
snapshot: true
