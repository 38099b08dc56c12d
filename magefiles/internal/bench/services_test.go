//go:build bench && linux

package bench

import (
	"os"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func init() {
	for _, name := range services.Names() {
		if name == "s3" || name == "garage" {
			continue // s3 is another name, and Garage cannot start without the file that the harness writes
		}
		cases = append(cases, benchCase{"service-" + name, func(b *bench) { serviceStart(b, name) }})
	}
}

// serviceStart measures the time until a service is ready.
func serviceStart(b *bench, name string) {
	world.Program(b.t, "testdata/bench/service")
	timeOf := func(args ...string) contender {
		return func(int) float64 {
			r := b.Run(append([]string{"service", name}, args...)...).Expect(0)
			for _, p := range b.Processes() {
				b.Kill(p.PID, syscall.SIGKILL) // without the harness, RabbitMQ leaves its name server running
			}
			return b.reading(r, "time")
		}
	}
	prepared, fresh, copied := b.Tmp+"/prepared", b.Tmp+"/fresh", b.Tmp+"/copied"
	removing := func(dir string, c contender) contender {
		return func(round int) float64 {
			defer func() { require.NoError(b.t, os.RemoveAll(dir)) }()
			return c(round)
		}
	}
	warm(timeOf("init", prepared), timeOf("start"))
	all := []contender{
		timeOf("start"), timeOf("cold"), timeOf("bare", prepared),
		removing(copied, b.timed(world.Cmd{Args: []string{"cp", "-a", prepared, copied}})),
	}
	if name == "postgres" {
		all = append(all, removing(fresh, timeOf("init", fresh)))
	}
	got := b.interleave(5, all...)
	start, cold, bare, copying := got[0], got[1], got[2], got[3]

	b.compare("from its snapshot", start, "cold", cold, reach{})
	// The goal is 1.5 times the bare start plus the copy, which as a ratio depends on both.
	b.compare("the same", start, "a bare start, beside a copy of "+figure(copying.median(), "ms"), bare,
		atMost(1.5+copying.median()/bare.median()))
	if name == "postgres" {
		b.compare("the same", start, "a bare `initdb` and start", got[4], atMost(0.25))
	}
}
