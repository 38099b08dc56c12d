//go:build integration && linux

// Package services_test boots the ready-made services, and uses them with real clients.
package services_test

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const testdata = "magefiles/internal/e2e/services/testdata/"

// clientPrograms are what suite.sh runs. The other services use the libraries in testdata/clients.
var clientPrograms = map[string]string{
	"postgres": "psql", "redis": "redis-cli", "etcd": "etcdctl",
	"mosquitto": "mosquitto_pub", "rabbitmq": "amqp-get", "minio": "curl", "garage": "curl",
}

// quick are the services that are tested without the build tag soak.
var quick = []string{"redis", "mosquitto"}

// prepare gives the world one app, svc, that has nothing but `use`.
func prepare(t *testing.T, w *world.World, name string) {
	t.Helper()
	service, _ := services.Lookup(name)
	if _, err := service.Spec(name).Software.Find(); err != nil {
		world.Skip(t, "%v", err)
	}
	if program := clientPrograms[name]; program != "" {
		world.Need(t, program)
	} else {
		world.Program(t, "testdata/clients")
	}
	w.Env["SCRATCH_GUARD"] = "kernel"
	if os.Geteuid() == 0 {
		w.StandInAccount()
		// An address that is not loopback, as on a real machine: resolvers behave differently without one.
		w.PrivateNetwork("192.0.2.1")
		// Without the machine's own name, a service that looks it up asks DNS.
		w.Replace("/etc/hosts", "127.0.0.1 localhost\n")
	}
	w.Write("scratch.yaml", fmt.Sprintf("apps:\n  svc: {use: %s}\n", name))
	w.Copy(testdata+"suite.sh", "suite.sh")
}

func runSteps(w *world.World, name string, steps ...string) world.Result {
	return w.Scratch(append([]string{"run", "svc", "--", "sh", "suite.sh", name}, steps...)...).
		Expect(0, "all steps passed", "isolation proven by the kernel guard")
}

func TestEachServiceKeepsItsDataUntilAReset(t *testing.T) {
	t.Parallel()
	for _, name := range services.Names() {
		if name == "s3" || !world.Soak && !slices.Contains(quick, name) { // s3 is one of the others
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world.Each(t, func(t *testing.T, w *world.World) {
				prepare(t, w, name)
				before := w.Snapshot()
				runSteps(w, name, "gone", "store", "stored", "reset", "gone", "store")
				if w.UID != 0 {
					// This run starts from the snapshot, in another root. The restart shows that a stop saves the
					// data, on which the snapshot of a job that fills the service depends.
					afterRestart := "stored"
					if name == "memcached" {
						afterRestart = "gone"
					}
					runSteps(w, name, "gone", "store", "restart", afterRestart)
				}
				w.AssertUnchanged(before)
				w.AssertNothingLeft()
			})
		})
	}
}

// Each use of the client is a transaction. A replica set stores its port, and sends its clients there.
func TestMongoDBTakesTransactionsOnAnyPort(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	w := world.Unprivileged(t)
	prepare(t, w, "mongodb")
	w.Write("scratch.yaml", `
apps:
  svc: {use: mongodb, port: 27017, password: known123, args: --quiet}
  fill: {kind: job, needs: [svc], run: clients mongodb $SVC_DSN seeded, snapshot: true}
`)
	w.Write("check.sh", `set -e
echo "fixed port: $(clients mongodb 'mongodb://__system:known123@localhost:27017/?authSource=local')"
copy=$(scratch database svc)
[ "$copy" != "$SVC_DSN" ]
echo "other port: $(clients mongodb "$copy")"`)
	w.Scratch("run", "fill", "--", "sh", "check.sh").Expect(0, "fixed port: seeded\n", "other port: seeded\n")
}

// Without a subreaper, as on macOS, only the members of an app's process group end with it.
func TestRabbitMQsNameServerIsInItsProcessGroup(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	w := world.Unprivileged(t)
	prepare(t, w, "rabbitmq")
	w.Write("scratch.yaml", "apps:\n  svc: {use: rabbitmq, snapshot: false}\n")
	up(w)
	groups := map[string]int{}
	for _, p := range w.Processes() {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", p.PID))
		groups[string(name)], _ = syscall.Getpgid(p.PID)
	}
	assert.NotZero(t, groups["epmd\n"])
	assert.Equal(t, groups["beam.smp\n"], groups["epmd\n"])
	w.Scratch("down", "svc").Expect(0)
	w.AssertNothingLeft()
}

func TestAnAppGetsTheDSNOfWhatItNeeds(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		prepare(t, w, "redis")
		w.Write("scratch.yaml", `
apps:
  my-cache: {use: redis, args: --maxmemory 7340032}
  web:
    needs: [my-cache]
    init: redis-cli -e -u $MY_CACHE_DSN set note from-init
    run: sh -c 'echo up && exec sleep 600'
    ready: {log: up}
    suite: sh -c 'redis-cli -u $MY_CACHE_DSN get note && redis-cli -u $MY_CACHE_URL config get maxmemory'
`)
		const announced = "redis://default@127.0.0.1:"
		w.Scratch("run", "web").Expect(0, "from-init\n", "7340032\n", announced)
		w.Scratch("run", "my-cache", "--", "redis-cli", "-u", "$SCRATCH_DSN", "ping").Expect(0, "PONG")
		assert.Contains(t, w.Scratch("run", "my-cache", "--", "scratch", "status").Expect(0).Stdout,
			`"baseURL":"`+announced)
	})
}
