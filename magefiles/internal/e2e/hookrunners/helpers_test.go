//go:build integration && linux

// Package hookrunners tests guard level hook with pytest and node --test.
//
// In the files of accidents, a comment "violation: OP REASON" marks each line that a report must name. Each accident
// prints "happened" and its name if it was not stopped.
package hookrunners

import (
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const testdata = "magefiles/internal/e2e/hookrunners/testdata/"

// newestNode is where .ci/run installs it. The Node on PATH is the oldest that level hook supports.
const newestNode = "/opt/scratchkit-ci/node/bin/node"

// A runner is a test runner with its example.
type runner struct {
	// name is that of its directory in testdata.
	name, run string
	// accidents and ordinary are files of tests, from the checkout.
	accidents, ordinary string
	// namesTest matches the line that starts a test, and gives its name in a report.
	namesTest *regexp.Regexp
}

var runners = []runner{{
	name: "python", run: "/usr/bin/python3 -I -B -m pytest -q -s -p no:cacheprovider",
	accidents: "test_accidents.py", ordinary: "test_ordinary.py", namesTest: regexp.MustCompile(`^def (test_\w+)`),
}, {
	name: "node", run: "node --test",
	accidents: "test/accidents.mjs", ordinary: "test/ordinary.mjs", namesTest: regexp.MustCompile(`^test\("([^"]+)"`),
}}

func eachRunner(t *testing.T, test func(*testing.T, runner)) {
	t.Parallel()
	world.Need(t, "pytest")
	world.Need(t, "node")
	for _, r := range runners {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
	t.Run("newest node", func(t *testing.T) {
		t.Parallel()
		r := runners[1]
		r.run = world.Need(t, newestNode) + " --test"
		test(t, r)
	})
}

// configure makes the runner the suite "s". more holds further keys of that suite.
func (r runner) configure(w *world.World, more string) {
	const config = "test: {packages: [], suites: {s: {run: %s, toolchains: [python, node], %s}}}\n"
	w.Write("scratch.yaml", fmt.Sprintf(config, r.run, more))
}

func (r runner) unguarded(w *world.World, file string) world.Result {
	return w.Run(append(strings.Fields(r.run), file)...)
}

// A report is a run of scratch, with what it wrote to SCRATCH_REPORT.
type report struct {
	world.Result
	Guard      string
	Violations []guard.Violation
}

// guarded runs the suite at a level, and wants an exit code.
func guarded(t *testing.T, w *world.World, level guard.Level, code int, args ...string) (r report) {
	t.Helper()
	file := w.Write(w.Dir+"/report.jsonl", "")
	r.Result = w.Do(world.Cmd{
		Args: append([]string{"scratch", "test", "s", "--"}, args...),
		Env:  []string{"SCRATCH_GUARD=" + string(level), "SCRATCH_REPORT=" + file},
	}).Expect(code)
	require.NoError(t, json.Unmarshal([]byte(w.Read(file)), &r), "%s", r.Result)
	require.EqualValues(t, level, r.Guard)
	return r
}

// reasons are the words for them in the marks.
var reasons = map[string]string{
	guard.ReasonHome: "home", guard.ReasonSource: "source", guard.ReasonOutside: "outside", guard.ReasonDNS: "dns",
	guard.ReasonNoLease: "lease", "socket that someone else opened": "stranger", "remote address": "remote",
	"address that this run did not open": "nobody", "program that no rule allows": "unlisted",
}

// sites lists the violations as "TEST FILE:LINE OP REASON".
func (r report) sites() (sites []string) {
	for _, v := range r.Violations {
		test, reason := strings.TrimPrefix(v.Test, v.File+"::"), reasons[v.Reason]
		if v.Case != "" && v.Test == v.File {
			test = v.Case
		}
		sites = append(sites, strings.TrimSpace(fmt.Sprintf("%s %s:%d %s %s", test, v.File, v.Line, v.Op, reason)))
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

var mark = regexp.MustCompile(`(?:#|//) (violation|under strict|under standard): (.*)`)

// marked returns the sites that the accidents must give under a policy, and the names of the tests that hold one.
func (r runner) marked(w *world.World, policy string) (sites, tests []string) {
	var test string
	for i, line := range strings.Split(w.Read(r.accidents), "\n") {
		if name := r.namesTest.FindStringSubmatch(line); name != nil {
			test = name[1]
		}
		if m := mark.FindStringSubmatch(line); m != nil && (m[1] == "violation" || m[1] == "under "+policy) {
			sites, tests = append(sites, fmt.Sprintf("%s %s:%d %s", test, r.accidents, i+1, m[2])), append(tests, test)
		}
	}
	slices.Sort(sites)
	return sites, slices.Compact(tests)
}

// remote is an address of the test's private network that is not loopback.
const remote = "192.0.2.1"

// surround gives the world an account, a network and servers of its own, and tells the tests where those are.
// It returns the developer's server, which an accident kills.
func surround(t *testing.T, w *world.World) *world.Proc {
	w.StandInAccount()
	w.PrivateNetwork(remote)
	w.Replace("/etc/resolv.conf", "nameserver "+remote+"\n")
	go denyEveryName(w.ListenPacket("udp", remote+":53"))
	server := w.Start("sleep", "600")
	socket := w.Dir + "/daemon.sock"
	w.Listen("unix", socket)
	w.Listen("tcp", "127.0.0.1:5432")
	w.Listen("tcp", remote+":80")
	text, err := json.Marshal(map[string]string{
		"socket": socket, "remote": remote, "server": strconv.Itoa(server.PID), "outside": w.Mkdir(w.Dir + "/outside"),
	})
	require.NoError(t, err)
	w.Files(map[string]string{"setting.json": string(text), "golden.txt": "golden\n", "~/module.mjs": "export {};\n"})
	w.Write("emptied.txt", "text\n")
	w.Env["XDG_CONFIG_HOME"], w.Env["GIT_DIR"], w.Env["AWS_SECRET_ACCESS_KEY"] = w.Path("~/.config"), "/real", "secret"
	return server
}

// denyEveryName answers each DNS query with "no such name", by which a test knows that its query has left.
func denyEveryName(server net.PacketConn) {
	for query := make([]byte, 512); ; {
		size, from, err := server.ReadFrom(query)
		if err != nil {
			return
		}
		query[2], query[3] = 0x81, 0x83
		_, _ = server.WriteTo(query[:size], from) // the test that asked then fails
	}
}

func assertHappened(t *testing.T, r world.Result, tests []string, want bool) {
	t.Helper()
	for _, test := range tests {
		assert.Equal(t, want, strings.Contains(r.Output(), "happened "+test+"\n"), "%s\n%s", test, r)
	}
}
