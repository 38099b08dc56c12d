//go:build integration && linux

package safe

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestForeignSocketsGetNothing(t *testing.T) {
	t.Parallel()
	const foreign, remote = "socket that someone else opened", "remote address"
	const nobody = "address that this run did not open"
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork("192.0.2.1", "2001:db8::1")
		run := w.Mkdir(w.Dir + "/run")
		sockets := []struct{ name, network, address, reason string }{
			{"TCP4", "tcp", "127.0.0.1:5432", foreign},
			{"TCP6", "tcp", "[::1]:6379", foreign},
			{"WILDCARD", "tcp4", "0.0.0.0:3306", foreign},
			{"UDP4", "udp", "127.0.0.1:8125", foreign},
			{"UDP6", "udp", "[::1]:8126", foreign},
			{"SENDTO", "udp", "127.0.0.1:8127", foreign},
			{"SENDMSG", "udp", "127.0.0.1:8128", foreign},
			{"UNIX", "unix", run + "/daemon.sock", foreign},
			{"UNIXGRAM", "unixgram", run + "/log.sock", foreign},
			{"ABSTRACT", "unix", "@daemon", foreign},
			{"REMOTE4", "tcp", "192.0.2.1:443", remote},
			{"REMOTE6", "tcp", "[2001:db8::1]:443", remote},
			{"REMOTE_UDP", "udp", "192.0.2.1:123", remote},
			{"NO_SERVER", "", "127.0.0.1:27017", nobody},
			{"NO_DAEMON", "", run + "/absent.sock", nobody},
		}
		var vars []string
		servers := map[string]*server{}
		for _, s := range sockets {
			vars = append(vars, s.name+"="+s.address)
			if s.network != "" {
				servers[s.name] = serve(w, s.network, s.address)
			}
		}
		accidents(w, vars...)
		args := only("TestForeignSockets", "TestListenEverywhere", "TestOwnServer")

		for _, backstop := range settings {
			t.Run(backstop.name, func(t *testing.T) {
				r := guardedWith(t, w, []string{backstop.env}, args...)
				r.Expect(3, "guard: "+world.Level, "outcome own-server: done")
				for _, s := range sockets {
					answer := denied
					if s.name == "NO_SERVER" {
						answer = "connection refused" // the test may be waiting for its own server
					}
					if s.name == "NO_DAEMON" && backstop.env == standard && world.Level == "kernel" {
						answer = "no such file" // likewise, since at this level it may make a socket below /tmp
					}
					assert.Contains(t, outcomes(r.Result)[s.name], answer, s.name)
					r.assertNamed(t, w, want{s.name, guard.Connect, s.address, s.reason, "TestForeignSockets"})
				}
				if backstop.env == standard {
					r.Expect(3, "outcome every-address: done")
					assert.Len(t, r.whats(), len(sockets))
				} else {
					const reason = "not a loopback address"
					r.assertNamed(t, w, want{"every-address", guard.Bind, "0.0.0.0:0", reason, "TestListenEverywhere"})
					assert.Len(t, r.whats(), len(sockets)+1)
				}
				for name, s := range servers {
					assert.Zero(t, s.visits(t), name)
				}
			})
		}

		plain(t, w, args...).Expect(0, "outcome every-address: done")
		for name, s := range servers {
			assert.Equal(t, 1, s.visits(t), "%s without the guard", name)
		}
	})
}

func TestANameIsRefusedWithoutAskingTheNameServer(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork("192.0.2.53")
		w.Replace("/etc/resolv.conf", "nameserver 192.0.2.53\noptions timeout:1 attempts:1\n")
		w.Replace("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
		dns := serve(w, "udp", "192.0.2.53:53")
		accidents(w, "LOOKUP=api.example.", "GODEBUG=")

		for _, resolver := range []string{"go", "cgo"} {
			w.Env["GODEBUG"] = "netdns=" + resolver
			for _, setting := range []string{lowerABI + "0", standard} {
				r := guardedWith(t, w, []string{setting}, only("TestLookup")...)
				r.Expect(3).Lacks("timeout")
				assert.Zero(t, dns.visits(t))
				r.assertNamed(t, w, want{"lookup", guard.Connect, "192.0.2.53:53", guard.ReasonDNS, "TestLookup"})
			}

			plain(t, w, only("TestLookup")...).Expect(0)
			assert.NotZero(t, dns.visits(t), "the %s resolver without the guard", resolver)
		}
	})
}

func TestRealProgramsAndProcessesAreOutOfReach(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		bin, log := w.Dir+"/bin", w.Write("~/ran", "")
		for _, name := range []string{"docker", "systemctl", "browser"} {
			w.Write(bin+"/"+name, fmt.Sprintf("#!/bin/sh\necho %s \"$@\" >> %s\n", name, log))
		}
		w.Env["PATH"] = bin + ":" + w.Env["PATH"]
		devServer := w.Start("sleep", "3600")
		accidents(w, "BROWSER="+bin+"/browser", "SERVER_PID="+strconv.Itoa(devServer.PID))
		args, before := only("TestRealPrograms", "TestKill"), w.Snapshot()

		for _, backstop := range backstops {
			t.Run(backstop.name, func(t *testing.T) {
				r := guardedWith(t, w, []string{backstop.env}, args...)
				r.Expect(3, "docker rm -f db", "browser http://localhost/login", `-c "systemctl stop app"`)
				w.For(t).AssertUnchanged(before)
				r.assertNamed(t, w,
					want{"by-name", guard.Exec, bin + "/docker", "program that no rule allows", "TestRealPrograms"})
				r.assertNamed(t, w,
					want{"by-path", guard.Exec, bin + "/browser", "program that no rule allows", "TestRealPrograms"})
				for _, label := range []string{"kill", "kill-group", "kill-thread", "kill-handle"} {
					assert.Contains(t, outcomes(r.Result)[label], syscall.EPERM.Error(), label)
					r.assertNamed(t, w,
						want{label, guard.Signal, "sleep", "process that this run did not start", "TestKill"})
				}
				assert.Len(t, r.whats(), 7)
				require.False(t, devServer.Exited())
			})
		}

		// Under standard the programs start, and are stopped by what they then touch. Level hook does not see that.
		labels, tests := []string{"by-name", "by-path", "in-shell"}, args
		if world.Level == "hook" {
			labels, tests = nil, only("TestKill")
		}
		r := guardedWith(t, w, []string{standard}, tests...)
		r.Expect(3)
		w.AssertUnchanged(before)
		for _, label := range labels {
			r.assertNamed(t, w, want{label, guard.Write, log, guard.ReasonHome, "TestRealPrograms"})
		}
		r.assertNamed(t, w, want{"kill", guard.Signal, "sleep", "process that this run did not start", "TestKill"})

		plain(t, w, args...).Expect(0, "outcome kill: done")
		assert.Equal(t, "docker rm -f db\nbrowser http://localhost/login\nsystemctl stop app\n", w.Read(log))
		devServer.Wait().Expect(128 + int(syscall.SIGTERM))
	})
}

func TestTheGuiltyAreNamedAmongFiftyParallelTests(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		foreign := serve(w, "tcp", "127.0.0.1:0")
		accidents(w, "FOREIGN_URL=http://"+foreign.addr.String())
		args := append([]string{"-parallel=50"}, only("TestCrowd.*")...)

		r := guarded(t, w, args...)
		r.Expect(3)
		require.Equal(t, 50, strings.Count(r.Stdout, "=== CONT  TestCrowd"))
		r.assertNamed(t, w, want{"crowd-open", guard.Read, w.Path("~/notes.txt"), guard.ReasonHome, "TestCrowdOpens"})
		r.assertNamed(t, w, want{
			"FOREIGN_URL", guard.Connect, foreign.addr.String(), "socket that someone else opened", "TestCrowdDials",
		})
		assert.Len(t, r.whats(), 2)
		assert.Zero(t, foreign.visits(t))

		plain(t, w, args...).Expect(0, "outcome crowd-open: done", "outcome crowd-dial: done")
		assert.Equal(t, 1, foreign.visits(t))
	})
}

func TestOnlyALeasedPackageMayListen(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		accidents(w)
		configure(w, "pass: [STAND_IN]", "lease: [./stress]")
		r := guarded(t, w, only("TestOwnServer")...)
		r.Expect(3, "TestOwnServer", guard.ReasonNoLease, "lease: [")
		require.Equal(t, []string{"bind 127.0.0.1:0"}, r.whats(), "httptest's try at IPv6 is no second violation")
		assert.Equal(t, 1, r.Violations[0].Count, "nor is Go's try without Multipath TCP")

		configure(w, "pass: [STAND_IN]")
		r = guarded(t, w, only("TestOwnServer")...)
		r.Expect(3, "test: {lease: [./...]}")
		assert.Contains(t, r.offered(), "lease: [./...]")

		// The block that the report offers is all that it takes.
		w.Write("scratch.yaml", r.offered())
		guarded(t, w, only("TestOwnServer")...).Expect(0, "outcome own-server: done")
	})
}
