programs: [mongod]
dirs: [/opt/homebrew/opt/mongodb-community@*/bin, /usr/local/opt/mongodb-community@*/bin]
packages: {brew: mongodb/brew/mongodb-community, conda: mongodb}
version: {args: --version}
usualport: 27017
drivers:
  go: [go.mongodb.org/mongo-driver]
  npm: [mongodb, mongoose]

dsn: mongodb://127.0.0.1:$PORT/$DATABASE
# A database exists once it is written to. Transactions and change streams need a replica set.
provision: {database: test, superuser: __system, query: authSource=admin, replicaset: rs0}
image: {MONGO_INITDB_DATABASE: database, MONGO_INITDB_ROOT_USERNAME: username, MONGO_INITDB_ROOT_PASSWORD: password}
homes: {data: scratch}
# By default the journal takes 200 MB or more, which the snapshot would copy.
run: >-
  mongod --dbpath $SCRATCH_ROOT/data --bind_ip 127.0.0.1 --port $PORT --nounixsocket --replSet rs0
  --setParameter diagnosticDataCollectionEnabled=false --wiredTigerCacheSizeGB 0.25
  --wiredTigerEngineConfigString log=(prealloc=false,file_max=1MB),checkpoint_sync=false
ready: {log: "[Ww]aiting for connections"} # lower case before version 4.4
stop: {reset: KILL}
snapshot: true
advice:
  Multiple occurrences of option "--replSet": The server is a replica set already; remove --replSet and rs.initiate.

# mongod can make a user only while it listens, but it has one whose password is the content of its key file.
login:
  user: __system
  query: authSource=local
  files: {key: $PASSWORD}
  program: mongod
  args: --keyFile $LOGIN/key --setParameter enableLocalhostAuthBypass=false
  conflicts: --keyFile --noauth --transitionToAuth
  pattern: ^[A-Za-z0-9+/=]{6,1000}$
  rule: 6 to 1000 letters, digits, +, / or =

container:
  images: [mongo, mongodb, mongodb-community-server]
  settings: {--port: port}
  seeds: /docker-entrypoint-initdb.d
