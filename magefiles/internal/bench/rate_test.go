//go:build bench && linux

package bench

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func redisRate(b *bench) {
	b.need("redis-server", "redis-server")
	b.need("redis-benchmark", "redis-tools")
	b.Write("scratch.yaml",
		"apps:\n  server:\n    run: redis-server --bind 127.0.0.1 --port $PORT --dir $SCRATCH_ROOT\n")
	b.rate("Redis under `redis-benchmark -t set`", "redis-benchmark -h 127.0.0.1 -p PORT -q -n 100000 -t set",
		`([\d.]+) requests per second`)
}

const exampleServer = `
apps:
  server:
    platform: {server: %s, product: backup, vault: vault, dist: dist, schedule: 1h}
    homes: {backups: scratch, models: scratch}
`

func httpRate(b *bench) {
	b.need("wrk", "wrk")
	b.Copy("testdata/vaults/basic", "vault")
	b.Copy("testdata/platform-server/dist", "dist")
	b.Write("scratch.yaml", fmt.Sprintf(exampleServer, world.Program(b.t, "testdata/platform-server")))
	const wrk, perSecond = "wrk -t1 -c16 -d1s http://127.0.0.1:PORT", `Requests/sec: +([\d.]+)`
	b.rate("the example server, keep-alive HTTP", wrk+"/healthz", perSecond)
	// The guard judges every open, so this is what it costs a server.
	b.rate("the example server, opening a file for each request", wrk+"/style.css", perSecond)
}

// rate loads a guarded and an unguarded copy of the app in turn.
func (b *bench) rate(what, load, pattern string) {
	var all []contender
	for _, level := range []string{"kernel", "env"} {
		up := b.Spawn(world.Cmd{
			Args: strings.Fields("scratch up server --json"), Env: []string{"SCRATCH_GUARD=" + level},
		})
		var app struct{ Ports map[string]int }
		require.NoError(b.t, json.Unmarshal([]byte(up.WaitFor(`"baseURL"`)), &app))
		defer func() {
			up.Signal(syscall.SIGTERM)
			up.Wait().Expect(128+int(syscall.SIGTERM), "guard: "+level) // a violation would make it 3
		}()
		cmd := words(strings.ReplaceAll(load, "PORT", strconv.Itoa(app.Ports["default"])))
		all = append(all, func(int) float64 {
			return b.number(b.Do(cmd).Expect(0).Lacks("Non-2xx", "Socket errors"), pattern)
		})
	}
	got := b.interleave(7, warm(all...)...)
	b.rows = append(b.rows, row{
		what, "at level `env`", got[0].median(), got[1].median(), "req/s", above(0.95), len(got[0]),
	})
}
