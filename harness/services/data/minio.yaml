# Its makers no longer maintain it.
programs: [minio]
packages: {brew: minio, conda: minio-server}
version: {args: --version, pattern: 'RELEASE\.(\d+-\d+-\d+)'}

dsn: http://127.0.0.1:$PORT
# MinIO takes a directory in its data for a bucket.
homes: {bucket: ./data/test}
env:
  MINIO_API_CORS_ALLOW_ORIGIN: http://127.0.0.1:*,http://localhost:*,https://127.0.0.1:*,https://localhost:*
  MINIO_UPDATE: "off" # it would ask its makers for a newer version
  MINIO_BROWSER: "off"
  MINIO_DRIVE_SYNC: "off"
  MINIO_CI_CD: "on" # small buffers, and data may be on the system's own disk
run: minio server --address 127.0.0.1:$PORT $SCRATCH_ROOT/data
ready: {http: /minio/health/cluster}
snapshot: true

# MinIO always needs keys, so without a password the secret key is a known one. The username is the access key.
provision: {superuser: scratchkit}
login:
  env: {MINIO_ROOT_USER: $USERNAME, MINIO_ROOT_PASSWORD: "${PASSWORD:-scratchkit}"}
  pattern: ^.{8,}$
  rule: at least 8 characters
  clients:
    AWS_ENDPOINT_URL: http://127.0.0.1:$PORT
    AWS_ENDPOINT_URL_S3: http://127.0.0.1:$PORT
    AWS_ACCESS_KEY_ID: $USERNAME
    AWS_SECRET_ACCESS_KEY: ${PASSWORD:-scratchkit}
    AWS_REGION: us-east-1
    AWS_DEFAULT_REGION: us-east-1
    # These belong to the caller's own account.
    AWS_SESSION_TOKEN: ""
    AWS_PROFILE: ""

container:
  images: [minio]
  commands: [server]
  port: 9000
  settings:
    {MINIO_ROOT_USER: username, MINIO_ROOT_PASSWORD: password, MINIO_ACCESS_KEY: username, MINIO_SECRET_KEY: password}
  defaults: {username: minioadmin, password: minioadmin}
  drivers: s3
