//go:build integration && linux

// Package safe tests `scratch test` from outside, on the modules in testdata/safe.
package safe

import (
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const (
	// done is the outcome of an attempt that worked.
	done = "done"
	// denied ends the outcome of an attempt that the guard blocked.
	denied = "permission denied"
	// lowerABI makes the toolkit act as on an older kernel.
	lowerABI = "SCRATCHKIT_TEST_LANDLOCK_ABI="
)

// backstops are the Landlock versions to imitate. The level kernel must block everything under each.
var backstops = func() []struct{ name, env string } {
	all := []struct{ name, env string }{
		{"no Landlock", lowerABI + "0"},
		{"newest Landlock", lowerABI},
		{"Landlock 1", lowerABI + "1"},
	}
	if world.Level != "kernel" {
		return all[:1]
	}
	return all
}()

const standard = "SCRATCH_POLICY=standard"

// settings adds the other policy, under which every accident must give the same result.
var settings = append(slices.Clone(backstops), struct{ name, env string }{"policy standard", standard})

// module makes one of the fixture modules the checkout.
func module(w *world.World, name string) {
	w.Copy("testdata/safe/"+name, ".")
	w.Age(".")
}

// accidents checks out the module of that name, with a lease. Its tests get
// the stand-in home and the given NAME=value pairs, guarded or not.
func accidents(w *world.World, vars ...string) {
	module(w, "accidents")
	w.Env["STAND_IN"] = w.Home
	pass, env := []string{"STAND_IN"}, []string{}
	for _, entry := range vars {
		name, value, _ := strings.Cut(entry, "=")
		w.Env[name] = value
		if value == "" { // the test sets it later
			pass = append(pass, name)
		} else { // the report would mask a value of pass
			env = append(env, fmt.Sprintf("%s: %q", name, value))
		}
	}
	configure(w, "lease: [./...]", "pass: ["+strings.Join(pass, ", ")+"]", "env: {"+strings.Join(env, ", ")+"}")
}

// configure writes the section test of scratch.yaml.
func configure(w *world.World, lines ...string) {
	w.Write("scratch.yaml", "test:\n  "+strings.Join(lines, "\n  ")+"\n")
}

// run is a finished `scratch test`, with its line of SCRATCH_REPORT.
type run struct {
	world.Result
	record
}

type record struct {
	Guard, GuardWhy, Outcome string
	Exceptions               []string
	Violations               []guard.Violation
	Omitted                  int
}

// start runs `scratch test` under strict, unless env or scratch.yaml names the other policy.
func start(w *world.World, env []string, args ...string) *world.Proc {
	env = append([]string{"SCRATCH_POLICY=strict", "SCRATCH_REPORT=" + w.Write(reportFile(w), "")}, env...)
	return w.Spawn(world.Cmd{Args: append([]string{"scratch", "test", "--"}, args...), Env: env})
}

func reportFile(w *world.World) string { return w.Dir + "/report.jsonl" }

func finish(t *testing.T, w *world.World, p *world.Proc) run {
	t.Helper()
	r := run{Result: p.Wait()}
	require.NoError(t, json.Unmarshal([]byte(w.Read(reportFile(w))), &r.record), "%s", r)
	return r
}

// guarded runs `scratch test` with arguments for go test.
func guarded(t *testing.T, w *world.World, args ...string) run {
	t.Helper()
	return guardedWith(t, w, nil, args...)
}

func guardedWith(t *testing.T, w *world.World, env []string, args ...string) run {
	t.Helper()
	w = w.For(t)
	return finish(t, w, start(w, env, args...))
}

// plain is the control: go test with no guard.
func plain(t *testing.T, w *world.World, args ...string) world.Result {
	t.Helper()
	return w.For(t).Run(append([]string{"go", "test", "-vet=off"}, args...)...)
}

// only gives the arguments that run some tests of the module's top package, with -v.
func only(tests ...string) []string {
	pattern := strings.Join(tests, "|")
	args := []string{"-vet=off", "-count=1", "-v", "-run=^(" + pattern + ")$", "."}
	if needsHTTP.MatchString(pattern) {
		return args
	}
	return append([]string{"-tags=nohttp"}, args...)
}

// needsHTTP matches the tests of the module accidents that import net/http. The build tag nohttp leaves them out,
// which halves the time that go test takes to link the others.
var needsHTTP = regexp.MustCompile(`TestOwnServer|TestCrowd|\.\*`)

// outcomes reads what the fixture says of each attempt.
func outcomes(r world.Result) map[string]string {
	all := map[string]string{}
	for _, m := range regexp.MustCompile(`(?m)^outcome (\S+): (.*)$`).FindAllStringSubmatch(r.Stdout, -1) {
		all[m[1]] = m[2]
	}
	return all
}

// at lists the violations whose target is a path or lies below it.
func (r run) at(target string) (list []guard.Violation) {
	for _, v := range r.Violations {
		if v.Target == target || strings.HasPrefix(v.Target, target+"/") {
			list = append(list, v)
		}
	}
	return list
}

// whats lists the violations as "op target".
func (r run) whats() (list []string) {
	for _, v := range r.Violations {
		list = append(list, string(v.Op)+" "+v.Target)
	}
	return list
}

// offered is the block of YAML with which the report ends.
func (r run) offered() string {
	_, block, _ := strings.Cut(r.Stderr, "paste this into scratch.yaml")
	_, block, _ = strings.Cut(block, "\n\n")
	block, _, _ = strings.Cut(block, "\n\n")
	return block + "\n"
}

// want is a violation that must be reported. Its line of source must hold the quoted label.
type want struct {
	label        string
	op           guard.Op
	target       string
	reason, test string
}

func (r run) assertNamed(t *testing.T, w *world.World, want want) {
	t.Helper()
	var seen []string
	for _, v := range r.at(want.target) {
		source := sourceLine(w, v)
		if v.Op == want.op && v.Reason == want.reason && v.Test == want.test &&
			strings.Contains(source, `"`+want.label+`"`) {
			// A long report shows only examples.
			if len(r.Violations) <= 10 || len(r.Violations) < 100 && v.Class == guard.Harmful {
				assert.Contains(t, r.Stderr, v.What())
			}
			return
		}
		seen = append(seen, fmt.Sprintf("%s (%s) by %q at %s:%d: %s", v.What(), v.Reason, v.Test, v.File, v.Line,
			source))
	}
	t.Errorf("not reported: %+v\nat that target: %q", want, seen)
}

func sourceLine(w *world.World, v guard.Violation) string {
	if v.File == "" || v.Line == 0 {
		return ""
	}
	return strings.TrimSpace(strings.Split(w.Read(v.File), "\n")[v.Line-1])
}

// server is someone else's socket. It answers a stream with 404.
type server struct {
	addr   net.Addr
	w      *world.World
	counts chan int
}

const rollCall = "how many?"

func serve(w *world.World, network, address string) *server {
	s := &server{w: w, counts: make(chan int, 1)}
	var receive func([]byte) (int, error)
	if strings.HasPrefix(network, "udp") || network == "unixgram" {
		conn := w.ListenPacket(network, address)
		s.addr, receive = conn.LocalAddr(), conn.(net.Conn).Read
	} else {
		l := w.Listen(network, address)
		s.addr, receive = l.Addr(), func(buf []byte) (int, error) {
			conn, err := l.Accept()
			if err != nil {
				return 0, err
			}
			defer conn.Close()
			n, _ := conn.Read(buf) // a connection that sends nothing also counts
			fmt.Fprint(conn, "HTTP/1.0 404 Not Found\r\n\r\n")
			return n, nil
		}
	}
	go func() {
		for visits, buf := 0, make([]byte, 4096); ; visits++ {
			n, err := receive(buf)
			if err != nil {
				return
			}
			if string(buf[:n]) == rollCall {
				s.counts <- visits
				visits = -1
			}
		}
	}()
	return s
}

// visits counts the connections since the last call. Its own request is served after all earlier ones.
func (s *server) visits(t *testing.T) int {
	t.Helper()
	conn, err := s.w.Dial(s.addr.Network(), s.addr.String())
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte(rollCall))
	require.NoError(t, err)
	return <-s.counts
}

// announced reads the line by which a fixture gives its own id and its supervisor's.
func announced(t *testing.T, p *world.Proc, word string) (test, supervisor int) {
	t.Helper()
	_, err := fmt.Sscanf(p.WaitFor(word+" "), word+" %d %d", &test, &supervisor)
	require.NoError(t, err)
	return test, supervisor
}
