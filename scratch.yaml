# yaml-language-server: $schema=docs/scratch.schema.json
fallback: env

apps:
  backup: &backup
    build: go build -o $SCRATCH_BUILD/ ./testdata/platform-server
    platform: &server
      server: $SCRATCH_BUILD/platform-server
      product: backup
      vault: testdata/vaults/basic
      dist: testdata/platform-server/dist
      schedule: 1s
    homes: {backups: scratch, models: shared}
    suite: go test -count=1 ./testdata/suites/backup

  backup-ui:
    <<: *backup
    platform: {<<: *server, schedule: 1h}
    suite: npm --prefix testdata/suites/backup-ui test --

test:
  policy: strict
  lease: [./...]
  allow:
    read: [/opt/scratchkit] # where the lookup of a service finds what `scratch install` has installed for all users
