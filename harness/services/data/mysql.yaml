programs: [mysqld]
dirs: [/usr/libexec, /usr/local/mysql/bin, /opt/homebrew/opt/mysql@*/bin, /usr/local/opt/mysql@*/bin]
usualport: 3306
packages: {dnf: mysql-server, brew: mysql, conda: mysql-server mysql-client}
# MariaDB installs a mysqld too, whose version ends in -MariaDB.
version: {args: --version, pattern: 'Ver ([\d.]+)(?:-\d\S*|-commercial)? for', lookalike: true}

dsn: $USERNAME@tcp(127.0.0.1:$PORT)/$DATABASE
env: {TZ: UTC}
# As root it needs --user. As anyone else it ignores that. Small InnoDB logs keep the snapshot small.
init:
  - >-
    mysqld --no-defaults --initialize-insecure --user=root --datadir=$SCRATCH_ROOT/data
    --loose-innodb-redo-log-capacity=8M --innodb-doublewrite=0 --innodb-use-native-aio=0 --innodb-flush-method=nosync
run: >-
  mysqld --no-defaults --user=root --datadir=$SCRATCH_ROOT/data --bind-address=127.0.0.1 --port=$PORT
  --socket=mysql.sock --pid-file=mysql.pid --loose-mysqlx=0 --secure-file-priv=NULL --max-connections=200
  --loose-innodb-redo-log-capacity=8M --innodb-doublewrite=0 --innodb-use-native-aio=0 --innodb-flush-method=nosync
  --innodb-flush-log-at-trx-commit=0 --sync-binlog=0
ready: {log: ready for connections, timeout: 3m}
stop: {reset: KILL}
snapshot: true

image: {MYSQL_DATABASE: database, MYSQL_USER: username, MYSQL_PASSWORD: password, MYSQL_ROOT_PASSWORD: password}
provision:
  database: test
  superuser: root
  client: mysql
  steps:
    # A new server knows no time zone by its name.
    - run: &root [mysql, --no-defaults, --protocol=tcp, --default-character-set=utf8mb4, -u, root]
      input: |
        CREATE DATABASE IF NOT EXISTS `$DATABASE`;
        INSERT IGNORE INTO mysql.time_zone VALUES (1, 'N');
        INSERT IGNORE INTO mysql.time_zone_name VALUES ('UTC', 1), ('Etc/UTC', 1);
        INSERT IGNORE INTO mysql.time_zone_transition_type VALUES (1, 0, 0, 0, 'UTC');
    - with: username
      run: *root
      input: |
        CREATE USER '$USERNAME'@'%' IDENTIFIED BY ${PASSWORD_QUOTED:-''};
        GRANT ALL ON `$DATABASE`.* TO '$USERNAME'@'%';
  seed: [mysql, --no-defaults, --protocol=tcp, --default-character-set=utf8mb4, -u, root, $DATABASE]

# The file also runs during --initialize, so the server never listens without the password.
login:
  user: root
  files:
    password.sql: |
      SET NAMES utf8mb4;
      SET sql_log_bin = 0;
      ALTER USER root@localhost IDENTIFIED BY $PASSWORD_QUOTED;
  program: mysqld
  args: --init-file=$LOGIN/password.sql
  conflicts: --init-file --skip-grant-tables
  clients: {MYSQL_HOST: 127.0.0.1, MYSQL_TCP_PORT: $PORT, MYSQL_PWD: $PASSWORD, MYSQL_UNIX_PORT: ""}

container:
  images: [mysql, mysql-server]
  variants: [percona, percona-server]
  settings: {MYSQL_TCP_PORT: port, --port: port}
  options: --(character|collation|sql|max|innodb.lock|lower.case|transaction|explicit)[-_]
  seeds: /docker-entrypoint-initdb.d
  drivers: mariadb
