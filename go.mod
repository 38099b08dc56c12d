module github.com/scratchkit/scratchkit

go 1.26.0

tool github.com/magefile/mage

require (
	github.com/gofrs/flock v0.13.2
	github.com/joho/godotenv v1.5.1
	github.com/magefile/mage v1.17.2
	github.com/stretchr/testify v1.12.1
	go.uber.org/goleak v1.3.0
	golang.org/x/mod v0.43.0
	golang.org/x/net v0.64.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.50.0
	golang.org/x/term v0.48.0
	gopkg.in/yaml.v3 v3.0.1
	pgregory.net/rapid v1.3.0
)

require (
	github.com/kr/text v0.2.0 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
)
