programs: [minio]
packages: {brew: minio, conda: minio-server}
drivers:
  go: [github.com/aws/aws-sdk-go-v2/service/s3, github.com/minio/minio-go]
  npm: ["@aws-sdk/client-s3", minio]

dsn: http://127.0.0.1:$PORT
# MinIO takes a directory in its data for a bucket.
homes: {bucket: ./data/test}
env:
  MINIO_ROOT_USER: scratchkit
  MINIO_ROOT_PASSWORD: scratchkit
  MINIO_UPDATE: "off" # it would ask its makers for a newer version
  MINIO_BROWSER: "off"
  MINIO_DRIVE_SYNC: "off"
  MINIO_CI_CD: "on" # small buffers, and data may be on the system's own disk
run: minio server --address 127.0.0.1:$PORT $SCRATCH_ROOT/data
ready: {http: /minio/health/cluster}
snapshot: true
