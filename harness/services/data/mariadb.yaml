programs: [mariadbd, mariadb-install-db]
dirs: [/usr/libexec, /opt/homebrew/opt/mariadb@*/bin, /usr/local/opt/mariadb@*/bin]
packages: {apt: mariadb-server-core mariadb-client-core, dnf: mariadb-server, brew: mariadb}
version: {args: --version}
drivers:
  go: [github.com/go-sql-driver/mysql, gorm.io/driver/mysql]
  npm: [mysql, mysql2, mariadb]

dsn: $USERNAME@tcp(127.0.0.1:$PORT)/$DATABASE
url: mysql://root@127.0.0.1:$PORT/test
env: {TZ: UTC}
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
  --max-connections=200
ready: {log: ready for connections}
stop: {reset: KILL}
user: nobody # it refuses to run as root
snapshot: true

image:
  {MARIADB_DATABASE: database, MARIADB_USER: username, MARIADB_PASSWORD: password, MARIADB_ROOT_PASSWORD: password,
    MYSQL_DATABASE: database, MYSQL_USER: username, MYSQL_PASSWORD: password, MYSQL_ROOT_PASSWORD: password}
provision:
  database: test
  superuser: root
  client: mariadb
  steps:
    # A new server knows no time zone by its name.
    - run: &root [mariadb, --no-defaults, --protocol=tcp, --default-character-set=utf8mb4, -u, root]
      input: |
        CREATE DATABASE IF NOT EXISTS `$DATABASE`;
        INSERT IGNORE INTO mysql.time_zone VALUES (1, 'N');
        INSERT IGNORE INTO mysql.time_zone_name VALUES ('UTC', 1), ('Etc/UTC', 1);
        INSERT IGNORE INTO mysql.time_zone_transition_type VALUES (1, 0, 0, 0, 'UTC');
    - with: username
      run: *root
      input: |
        CREATE USER '$USERNAME'@'%' IDENTIFIED BY PASSWORD '$PASSWORD_MYSQL';
        GRANT ALL ON `$DATABASE`.* TO '$USERNAME'@'%';
  seed: [mariadb, --no-defaults, --protocol=tcp, --default-character-set=utf8mb4, -u, root, $DATABASE]

# The file runs in the bootstrap, in which the server does not listen.
login:
  user: root
  files:
    password.sql: |
      DELETE FROM mysql.global_priv WHERE User = '';
      UPDATE mysql.global_priv SET Priv = JSON_SET(JSON_REMOVE(Priv, '$.auth_or'), '$.plugin', 'mysql_native_password',
        '$.authentication_string', '$PASSWORD_MYSQL') WHERE User = 'root';
  program: mariadb-install-db|mysql_install_db
  args: --extra-file=$LOGIN/password.sql
  conflicts: --extra-file
  clients: {MYSQL_HOST: 127.0.0.1, MYSQL_TCP_PORT: $PORT, MYSQL_PWD: $PASSWORD, MYSQL_UNIX_PORT: ""}

container:
  images: [mariadb]
  commands: [mysqld]
  port: 3306
  settings: {MYSQL_TCP_PORT: port, --port: port}
  options: --(character|collation|sql|max|innodb.lock|lower.case|transaction|explicit)[-_]
  seeds: /docker-entrypoint-initdb.d
