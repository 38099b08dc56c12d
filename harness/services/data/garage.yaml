programs: [garage]
packages: {brew: garage, conda: garage}
version: {args: --version, files: conda-meta/garage-*} # conda-forge's build prints only a commit

dsn: http://127.0.0.1:$PORT
ports: [rpc]
env: {GARAGE_CONFIG_FILE: $SCRATCH_ROOT/.scratchkit/login/garage.toml}
run: garage server
ready: {log: S3 API server listening}
stop: {reset: KILL}
snapshot: true

provision:
  client: garage
  steps:
    - run: [garage, layout, assign, --zone, local, --capacity, 1T, ""] # the empty prefix matches the only node
    - run: [garage, layout, apply, --version, "1"]
    - run: [garage, json-api, ImportKey, "-"]
      input: |
        {"name": "scratchkit", "accessKeyId": "GK000000000000000000000000", "secretAccessKey": "$PASSWORD_SHA256"}
    - run: [garage, key, allow, --create-bucket, scratchkit]
    - run: [garage, bucket, create, test]
    - run: [garage, bucket, allow, --read, --write, --owner, --key, scratchkit, test]

# Garage takes only keys in hexadecimal, so the secret key is the password's digest.
login:
  files:
    garage.toml: |
      metadata_dir = "$SCRATCH_ROOT/data/meta"
      data_dir = "$SCRATCH_ROOT/data/blocks"
      db_engine = "sqlite"
      replication_factor = 1
      rpc_bind_addr = "127.0.0.1:$PORT_RPC"
      rpc_public_addr = "127.0.0.1:$PORT_RPC"
      rpc_secret = "$PASSWORD_SHA256"
      [s3_api]
      s3_region = "us-east-1"
      api_bind_addr = "127.0.0.1:$PORT"
  clients:
    AWS_ENDPOINT_URL: http://127.0.0.1:$PORT
    AWS_ENDPOINT_URL_S3: http://127.0.0.1:$PORT
    AWS_ACCESS_KEY_ID: GK000000000000000000000000
    AWS_SECRET_ACCESS_KEY: $PASSWORD_SHA256
    AWS_REGION: us-east-1
    AWS_DEFAULT_REGION: us-east-1
    # These belong to the caller's own account.
    AWS_SESSION_TOKEN: ""
    AWS_PROFILE: ""
