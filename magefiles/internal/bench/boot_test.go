//go:build bench && linux

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/ports"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// server is the app that every contender boots. It listens after DELAY.
const server = `
apps:
  server: &server
    run: rig serve
    pass: [DELAY]
    ready: {http: /}
`

// useServer also leases a port for the peers, which cannot find one themselves.
func (b *bench) useServer(delay string) {
	b.Write("scratch.yaml", server)
	lease, err := new(ports.Registry).Lease(b.t.Context(), ports.Request{Name: "bench-peers"})
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = lease.Release() })
	b.Env["DELAY"], b.Env["PORT"] = delay, strconv.Itoa(lease.Port)
}

func wholeRun(b *bench) {
	b.need("curl", "curl")
	b.useServer("200ms")
	b.UseDefaultBase()
	b.Copy("testdata/bench/peers/loop.sh", "loop.sh")
	got := b.interleave(21, warm(
		b.timed(words("scratch run server -- true"), guarded),
		b.timed(words("rig drive true")),
		b.timed(words("sh loop.sh true")),
	)...)
	b.compare("`scratch run`: a server that listens after 200 ms, an empty suite that is isolated", got[0],
		"a driver that polls every millisecond", got[1], atMost(1.1))
	b.compare("the same", got[0], "a loop of curl and `sleep 0.1`", got[2], below(1))
}

func lag(b *bench) {
	b.need("curl", "curl")
	b.need("npm", "npm")
	b.need("ps", "procps") // start-server-and-test finds the server with it
	b.useServer("")
	b.Copy("testdata/bench/peers", ".")
	b.Symlink(b.peers(), "node_modules")
	names := []string{"scratch", "shell loop", "Playwright `webServer`", "start-server-and-test"}
	commands := [][]string{
		strings.Fields("scratch run server -- rig lag"),
		strings.Fields("sh loop.sh rig lag"),
		strings.Fields("node_modules/.bin/playwright test --pass-with-no-tests"),
		{"node_modules/.bin/start-server-and-test", "rig serve", "http://127.0.0.1:" + b.Env["PORT"], "rig lag"},
	}
	overall, total := make([]samples, len(commands)), 0
	for _, start := range []struct {
		delay  time.Duration
		rounds int
	}{{200 * time.Millisecond, 6}, {time.Second, 3}, {5 * time.Second, 2}} {
		rounds := b.count(start.rounds)
		var all []contender
		for _, args := range commands {
			all = append(all, func(round int) float64 {
				// Spread over the shell loop's period, or a poll could fall just right every time.
				delay := start.delay + 100*time.Millisecond*time.Duration(2*round+1)/time.Duration(2*rounds)
				r := b.Do(world.Cmd{Args: args, Env: []string{"DELAY=" + delay.String()}}).Expect(0)
				b.AssertNoProcesses() // a server left over would answer for the next
				return b.reading(r, "lag")
			})
		}
		got := b.interleave(rounds, all...)
		for i := range got {
			overall[i] = append(overall[i], got[i].mean())
		}
		total += rounds
		best := bestPeer(got)
		b.rows = append(b.rows, row{
			fmt.Sprintf("mean lag from listening to the suite, for a start of %v", start.delay),
			"the best peer: " + names[best], got[0].mean(), got[best].mean(), "ms", reach{}, rounds,
		})
	}
	for i := 1; i < len(names); i++ {
		b.rows = append(b.rows, row{
			"mean lag over the three starts", names[i],
			overall[0].mean(), overall[i].mean(), "ms", below(1.0 / 3), total,
		})
	}
}

func bestPeer(got []samples) int {
	best := 1
	for i := 2; i < len(got); i++ {
		if got[i].mean() < got[best].mean() {
			best = i
		}
	}
	return best
}

// peers installs the npm packages, again whenever their lock file has changed.
func (b *bench) peers() string {
	return world.Cached(b.t, "bench-peers", func(dir string) error {
		lock := []byte(b.Read("package-lock.json"))
		if installed, _ := os.ReadFile(dir + "/installed"); bytes.Equal(installed, lock) {
			return nil
		}
		err := errors.Join(
			os.WriteFile(dir+"/package-lock.json", lock, 0o644),
			os.WriteFile(dir+"/package.json", []byte(b.Read("package.json")), 0o644),
			world.Host(dir, nil, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"))
		if err != nil {
			return err
		}
		return os.WriteFile(dir+"/installed", lock, 0o644)
	}) + "/node_modules"
}

// idle watches the first seconds of a wait, when the polls are closest.
func idle(b *bench) {
	const window = 3 * time.Second
	b.useServer("1h")
	isServer := func(p world.Process) bool { return strings.HasSuffix(p.Args, "rig serve") }
	got := b.interleave(3, func(int) float64 {
		run := b.Start("scratch", "run", "server", "--", "true")
		world.Eventually(b.t, func() error {
			require.False(b.t, run.Exited(), "%s", run.SoFar())
			if !slices.ContainsFunc(b.Processes(), isServer) {
				return errors.New("the server has not started")
			}
			return nil
		})
		toolkit := slices.DeleteFunc(b.Processes(), isServer)
		before, began := b.processorTime(toolkit), time.Now()
		time.Sleep(window)
		share := float64(b.processorTime(toolkit)-before) / float64(time.Since(began))
		run.Signal(syscall.SIGTERM)
		run.Wait().Expect(128 + int(syscall.SIGTERM))
		b.AssertNothingLeft()
		return 100 * share
	})[0]
	b.rows = append(b.rows, row{
		"processor use of all the toolkit's processes while waiting", "one core",
		got.median(), 100, "%", below(0.05), len(got),
	})
}

// processorTime sums the user and system time of processes and of their ended children.
func (b *bench) processorTime(processes []world.Process) (sum time.Duration) {
	const tick = 10 * time.Millisecond // USER_HZ
	for _, p := range processes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID))
		if err != nil {
			continue // ended, so its parent has its time
		}
		for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:15] {
			ticks, err := strconv.Atoi(field)
			require.NoError(b.t, err)
			sum += time.Duration(ticks) * tick
		}
	}
	return sum
}
