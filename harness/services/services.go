// Package services holds ready-made apps for databases, caches, brokers and object storage.
//
//	db := harnesstest.Start(t, services.Postgres("db"))
//	conn, err := sql.Open("pgx", db.DSN())
//
// Each runs the program that is installed on the machine, on loopback and without fsync. Nothing is downloaded:
// if the program is missing, the start fails with a [harness.ConfigError] that gives the command to install it.
//
// Each but Etcd and Memcached asks for a random password, private to the checkout. See [harness.Spec.Password].
//
// Every function takes the app's name, and more arguments for the server. The spec that it returns may be changed.
//
// Of this repository the package imports only harness and the packages below it.
package services

import (
	"github.com/scratchkit/scratchkit/harness"
)

// Postgres is PostgreSQL. Its DSN is postgres://postgres:PASSWORD@127.0.0.1:PORT/postgres?sslmode=disable.
func Postgres(name string, args ...string) harness.Spec { return builtIn("postgres", name, args) }

// MariaDB is MariaDB. Its DSN is root:PASSWORD@tcp(127.0.0.1:PORT)/test, the form of Go's MySQL driver.
func MariaDB(name string, args ...string) harness.Spec { return builtIn("mariadb", name, args) }

// MySQL is MySQL. Its DSN has the same form as that of [MariaDB].
func MySQL(name string, args ...string) harness.Spec { return builtIn("mysql", name, args) }

// Redis is Redis or Valkey. Its DSN is redis://default:PASSWORD@127.0.0.1:PORT/0.
func Redis(name string, args ...string) harness.Spec { return builtIn("redis", name, args) }

// MongoDB is a replica set of one. Its DSN is mongodb://__system:PASSWORD@127.0.0.1:PORT/test?authSource=local.
func MongoDB(name string, args ...string) harness.Spec { return builtIn("mongodb", name, args) }

// Etcd is an etcd cluster of one member. Its DSN is http://127.0.0.1:PORT.
func Etcd(name string, args ...string) harness.Spec { return builtIn("etcd", name, args) }

// NATS is NATS with JetStream. Its DSN is nats://scratchkit:PASSWORD@127.0.0.1:PORT.
func NATS(name string, args ...string) harness.Spec { return builtIn("nats", name, args) }

// Mosquitto is the MQTT broker. Its DSN is mqtt://scratchkit:PASSWORD@127.0.0.1:PORT.
func Mosquitto(name string, args ...string) harness.Spec { return builtIn("mosquitto", name, args) }

// Memcached is memcached. Its DSN is 127.0.0.1:PORT.
func Memcached(name string, args ...string) harness.Spec { return builtIn("memcached", name, args) }

// RabbitMQ is RabbitMQ without plugins. Its DSN is amqp://guest:PASSWORD@127.0.0.1:PORT.
func RabbitMQ(name string, args ...string) harness.Spec { return builtIn("rabbitmq", name, args) }

// S3 is MinIO if that is installed, and otherwise Garage. It has a bucket named test. Its DSN is the endpoint,
// http://127.0.0.1:PORT, and its keys are AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in [harness.App.Env].
func S3(name string, args ...string) harness.Spec { return builtIn("s3", name, args) }

func builtIn(service, name string, args []string) harness.Spec {
	s, _ := Lookup(service) // the tests call each function above
	return s.Spec(name, args...)
}
