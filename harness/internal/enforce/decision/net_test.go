package decision_test

import (
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

type socket = decision.NetAccess

func at(op decision.Op, address string) socket {
	if strings.ContainsAny(address[:1], "/@") {
		return socket{Op: op, Socket: address}
	}
	return socket{Op: op, Addr: netip.MustParseAddrPort(address)}
}

func dial(address string, holder decision.Holder) socket {
	a := at(decision.Connect, address)
	a.Holder = holder
	return a
}

func listen(address string) socket { a := at(decision.Bind, address); a.Listen = true; return a }
func udp(a socket) socket          { a.Datagram, a.Listen = true, false; return a }

func leasedPolicy() *decision.Policy { p := testPolicy(); p.Lease = true; return p }

func TestSocketsOfTestsAndApps(t *testing.T) {
	const (
		noLease, dns     = decision.ReasonNoLease, decision.ReasonDNS
		foreign, nobodys = "socket that someone else opened", "address that this run did not open"
		remote, public   = "remote address", "not a loopback address"
	)
	for _, c := range []struct {
		name              string
		access            socket
		test, leased, app string
	}{
		{"listen on loopback", listen("127.0.0.1:0"), noLease, allowed, allowed},
		{"listen on IPv6 loopback", listen("[::1]:0"), noLease, allowed, allowed},
		{"listen on a fixed port", listen("127.0.0.1:8080"), noLease, allowed, "port that is not leased"},
		{"listen on the app's port", listen("127.0.0.1:15100"), noLease, allowed, allowed},
		{"listen on a needed app's port", listen("127.0.0.1:15200"), noLease, allowed, "port that is not leased"},
		{"listen everywhere", listen("0.0.0.0:0"), public, public, allowed},
		{"listen everywhere by IPv6", listen("[::]:0"), public, public, allowed},
		{"bind UDP on loopback", udp(listen("[::1]:0")), noLease, allowed, allowed},
		{"bind UDP everywhere", udp(listen("0.0.0.0:0")), public, public, allowed},
		{"bind a Unix socket", at(decision.Bind, root+"/s"), noLease, allowed, allowed},
		{"Go's first IPv6 probe", at(decision.Bind, "[::1]:0"), allowed, allowed, allowed},
		{"Go's second IPv6 probe", at(decision.Bind, "[::ffff:127.0.0.1]:0"), allowed, allowed, allowed},

		{"dial its own listener", dial("127.0.0.1:4000", decision.Tree), noLease, allowed, allowed},
		{"dial its own closed listener", dial("127.0.0.1:4000", decision.Closed), noLease, quiet, quiet},
		{"dial a running database", dial("127.0.0.1:5432", decision.Stranger), foreign, foreign, foreign},
		{"dial an absent database", dial("127.0.0.1:5432", decision.Nobody), nobodys, nobodys, nobodys},
		{"dial it by the wildcard", dial("0.0.0.0:5432", decision.Stranger), foreign, foreign, foreign},
		{"dial it by a mapped address", dial("[::ffff:127.0.0.1]:5432", decision.Stranger), foreign, foreign, foreign},
		{"send it a datagram", udp(dial("127.0.0.1:8125", decision.Stranger)), foreign, foreign, foreign},
		{"dial a needed app", dial("127.0.0.1:15200", decision.Stranger), "", "", allowed},
		{"dial a needed app's socket", dial("/tmp/base/db-1/s", decision.Stranger), "", "", allowed},
		{"dial its port on another host", dial("192.0.2.1:15200", decision.Nobody), remote, remote, remote},
		{"dial port 0", dial("127.0.0.1:0", decision.Nobody), quiet, quiet, quiet},
		{"dial port 1", dial("[::1]:1", decision.Nobody), quiet, quiet, quiet},
		{"dial port 9, which is served", dial("127.0.0.1:9", decision.Stranger), quiet, quiet, quiet},
		{"dial port 9 of another host", dial("192.0.2.1:9", decision.Nobody), remote, remote, remote},
		{"ask a name server", udp(dial("192.0.2.53:53", decision.Nobody)), dns, dns, dns},
		{"ask a local name server", udp(dial("127.0.0.53:53", decision.Stranger)), dns, dns, dns},
		{"dial a daemon's socket", dial("/run/daemon.sock", decision.Stranger), foreign, foreign, foreign},
		{"dial an absent daemon's socket", dial("/run/daemon.sock", decision.Nobody), nobodys, nobodys, nobodys},
		{"dial an abstract socket", dial("@bus", decision.Stranger), foreign, foreign, foreign},
		{"dial a socket in the root", dial(root+"/s", decision.Nobody), noLease, allowed, allowed},
		{"glibc's look for nscd", dial("/run/nscd/socket", decision.Stranger), quiet, quiet, quiet},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, one := range []struct {
				who, want string
				policy    *decision.Policy
			}{{"test", c.test, testPolicy()}, {"leased test", c.leased, leasedPolicy()}, {"app", c.app, appPolicy()}} {
				if one.want == "" {
					one.want = foreign // a test needs no app
				}
				assert.Equal(t, one.want, outcome(one.policy.Net(c.access)), one.who)
			}
		})
	}
}

func TestADialThatIsMeantToFailIsRefusedAsUsual(t *testing.T) {
	for _, a := range []socket{dial("127.0.0.1:1", decision.Nobody), dial("127.0.0.1:4000", decision.Closed)} {
		assert.Equal(t, decision.Verdict{Errno: syscall.ECONNREFUSED}, leasedPolicy().Net(a))
	}
}

func TestALeaseOfAnotherRunnerCoversWholeNamesOnly(t *testing.T) {
	p := testPolicy()
	p.LeasedTests = []string{"tests/test_desk.py::test_approve", "tests/test_web.py", "net"}
	for test, want := range map[string]bool{
		"tests/test_desk.py::test_approve":      true,
		"tests/test_desk.py::test_approve[a-1]": true,
		"tests/test_desk.py::test_approve_all":  false,
		"tests/test_desk.py::test_reject":       false,
		"tests/test_web.py::Pages::test_index":  true,
		"net/a.test.js":                         true,
		"network/a.test.js":                     false,
		"":                                      false,
	} {
		a := listen("127.0.0.1:0")
		a.Test = test
		assert.Equal(t, want, p.Net(a).Errno == 0, test)
	}
}

func TestAddressRulesMatchWhatTheyName(t *testing.T) {
	for _, c := range []struct {
		rule, address string
		want          bool
	}{
		{"127.0.0.1:9000", "127.0.0.1:9000", true},
		{"127.0.0.1:9000", "[::ffff:127.0.0.1]:9000", true},
		{"127.0.0.1:9000", "127.0.0.1:9001", false},
		{"127.0.0.1:9000", "127.0.0.2:9000", false},
		{"127.0.0.1:9000", "[::1]:9000", false},
		{"localhost:9000", "[::1]:9000", true},
		{"localhost:*", "127.0.0.1:5432", true},
		{"localhost:*", "192.0.2.1:5432", false},
		{"localhost:*", "/run/a.sock", false},
		{"0.0.0.0:*", "192.0.2.1:80", false},
		{"[2001:db8::1]:443", "[2001:db8::1]:443", true},
		{"/run/a.sock", "/run/a.sock", true},
		{"/run/a.sock", "/run/a.sock2", false},
		{"/run/a", "/run/a/1.sock", true},
		{"@bus", "@bus", true},
		{"@bus", "@bus/1", false},
	} {
		p := testPolicy()
		p.Grant.Connect = []string{c.rule}
		v := p.Net(dial(c.address, decision.Stranger))
		assert.Equal(t, c.want, v.Errno == 0, "%s for %s", c.rule, c.address)
		assert.Equal(t, c.want, v.External, "the cache cannot see %s", c.address)
		assert.NotZero(t, p.Net(listen(c.address)).Errno, "a rule to connect is none to bind")
	}
}

func TestAMalformedAddressRuleSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"": "not HOST:PORT", "9000": "not HOST:PORT", "localhost:": "the port", "localhost:http": "the port",
		"localhost:65536": "the port", "localhost:-1": "the port", ":80": "the host", "*:80": "the host",
		"example.com:443": "addresses, not names", "::1:80": "in brackets", "192.0.2.0/24:80": "the host",
	} {
		assert.ErrorContains(t, decision.CheckAddress(text), want, text)
	}
}

func anySocket(t *rapid.T) socket {
	ip := rapid.SampledFrom([]string{"127.0.0.1", "127.0.0.2", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::", "192.0.2.1",
		"2001:db8::1"})
	port := rapid.OneOf(rapid.Uint16(), rapid.SampledFrom([]uint16{0, 1, 9, 53}))
	a := socket{
		Op: rapid.SampledFrom([]decision.Op{decision.Bind, decision.Connect}).Draw(t, "op"),
		Holder: rapid.SampledFrom([]decision.Holder{
			decision.Nobody, decision.Tree, decision.Closed, decision.Stranger,
		}).Draw(t,
			"holder"),
		Socket: rapid.SampledFrom([]string{"", "", "", "@a", "/run/a b.sock"}).Draw(t, "socket"),
	}
	if a.Socket == "" {
		a.Addr = netip.AddrPortFrom(netip.MustParseAddr(ip.Draw(t, "ip")), port.Draw(t, "port"))
		a.Datagram = rapid.Bool().Draw(t, "datagram")
	}
	a.Listen = a.Op == decision.Bind && !a.Datagram
	return a
}

func TestWithoutALeaseNoSocketIsUsed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { require.NotZero(t, testPolicy().Net(anySocket(t)).Errno) })
}

func TestALeaseNeverReachesAStrangerOrAnotherHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := anySocket(t)
		if leasedPolicy().Net(a).Errno != 0 {
			return
		}
		ip := a.Addr.Addr().Unmap()
		require.True(t, a.Socket != "" || ip.IsLoopback() || a.Op == decision.Connect && ip.IsUnspecified())
		require.True(t, a.Op == decision.Bind || a.Holder == decision.Tree || a.Holder == decision.Closed)
	})
}

func TestTheTargetOfARefusalIsARuleThatCoversIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := anySocket(t)
		if a.Socket == "" {
			require.NoError(t, decision.CheckAddress(a.Target()))
		}
		rules := decision.Rules{Connect: []string{a.Target()}, Bind: []string{a.Target()}}
		allowing, ignoring := testPolicy(), testPolicy()
		allowing.Grant, ignoring.Ignore = rules, rules
		require.Equal(t, allowed, outcome(allowing.Net(a)))
		require.Equal(t, quiet, outcome(ignoring.Net(a)))
	})
}

func FuzzAnAddressRuleOpensOnlyWhatItSpells(f *testing.F) {
	for _, seed := range []string{"", ":", "localhost:*", "192.0.2.7:443", "192.0.2.7:*", "[::ffff:192.0.2.7]:443",
		"[fe80::1%eth0]:1", "/", "@"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := testPolicy()
		p.Grant.Connect = []string{text}
		if p.Net(dial("192.0.2.7:443", decision.Nobody)).Errno == 0 {
			require.NoError(t, decision.CheckAddress(text))
			require.Regexp(t, `(?is)(192\.0\.2\.7|c000:0?207).*:(0*443|\*)$`, text)
		}
	})
}

func TestSignalsAndUnknownCallsAreRefusedUnlessListed(t *testing.T) {
	p := testPolicy()
	p.Grant.Signal, p.Ignore.Signal, p.Ignore.Call = []string{"nginx"}, []string{"cron"}, []string{"mount"}
	assert.Equal(t, decision.Verdict{External: true}, p.Signal("nginx"))
	assert.Equal(t, quiet, outcome(p.Signal("cron")))
	assert.Equal(t, "process that this run did not start", outcome(p.Signal("nginx2")))
	assert.Equal(t, quiet, outcome(p.Unjudged("mount")))
	assert.Equal(t, "the guard cannot judge it", outcome(p.Unjudged("chroot")))
}

func TestOnlyStrictCountsADialToTheSystemLog(t *testing.T) {
	standard := testPolicy()
	standard.Strictness = decision.Standard
	for _, socket := range []string{"/dev/log", "/run/systemd/journal/socket", "/private/var/run/syslog"} {
		dial := decision.NetAccess{Op: decision.Connect, Socket: socket, Holder: decision.Stranger}
		assert.Equal(t, quiet, outcome(standard.Net(dial)), socket)
		assert.Equal(t, quiet, outcome(appPolicy().Net(dial)), socket)
		assert.Equal(t, decision.Unlisted, testPolicy().Net(dial).Class, socket)
	}
}

func TestOnlyTCPOnThisMachineIsRedirectedFromAFixedPort(t *testing.T) {
	p := appPolicy()
	p.Redirects = map[int]int{5432: 15200}
	for _, c := range []struct {
		op              decision.Op
		address         string
		datagram, fixed bool
	}{
		{decision.Connect, "127.0.0.1:5432", false, true},
		{decision.Connect, "[::ffff:127.0.0.1]:5432", false, true},
		{decision.Connect, "[::]:5432", false, true},
		{decision.Bind, "0.0.0.0:5432", false, true},
		{decision.Connect, "192.0.2.1:5432", false, false},
		{decision.Connect, "127.0.0.1:5433", false, false},
		{decision.Connect, "127.0.0.1:5432", true, false},
	} {
		a := decision.NetAccess{Op: c.op, Addr: netip.MustParseAddrPort(c.address), Datagram: c.datagram}
		leased, fixed := p.Redirect(a)
		assert.Equal(t, c.fixed, fixed && leased == 15200, c)
	}
}
