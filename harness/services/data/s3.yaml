# MinIO comes first for those who have it, and may depend on its settings. Everyone else is told to install Garage.
oneof: [minio, garage]
drivers:
  go: [github.com/aws/aws-sdk-go-v2/service/s3, github.com/minio/minio-go]
  npm: ["@aws-sdk/client-s3", minio]
