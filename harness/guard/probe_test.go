package guard_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
)

var browser = guard.Probes{
	Programs: []string{"browser"}, Sockets: []string{"/run/bus"}, Routes: []string{"192.0.2.1:443"},
	Devices: []string{"/dev/gpu*"}, SourcePorts: true, Beside: []string{"plugins"},
}

func TestOnlyTheProbesOfTheirOwnProgramsAreExcused(t *testing.T) {
	p := appPolicy()
	p.Probes = []guard.Probes{browser}
	route := guard.NetAccess{Addr: netip.MustParseAddrPort("192.0.2.1:443"), Datagram: true, SendsNothing: true}
	for name, c := range map[string]struct {
		access  guard.NetAccess
		excused bool
	}{
		"the socket":     {guard.NetAccess{Socket: "/run/bus", Holder: guard.Stranger}, true},
		"another socket": {guard.NetAccess{Socket: "/run/docker.sock", Holder: guard.Stranger}, false},
		"the route":      {route, true},
		"a datagram":     {guard.NetAccess{Addr: route.Addr, Datagram: true}, false},
		"TCP":            {guard.NetAccess{Addr: route.Addr, SendsNothing: true}, false},
		"DNS": {
			guard.NetAccess{Addr: netip.MustParseAddrPort("192.0.2.1:53"), Datagram: true, SendsNothing: true}, false,
		},
	} {
		a := c.access
		a.Op, a.Program = guard.Connect, "browser"
		assert.NotZero(t, p.Net(a).Errno, name)
		assert.Equal(t, c.excused, outcome(p.Net(a)) == quiet, name)
		a.Program = "server"
		assert.NotEmpty(t, p.Net(a).Reason, name)
	}

	bind := guard.NetAccess{
		Op: guard.Bind, Addr: netip.MustParseAddrPort("0.0.0.0:40000"), Datagram: true, Program: "browser",
	}
	assert.Equal(t, quiet, outcome(p.Net(bind)))
	bind.Datagram = false
	assert.NotEmpty(t, p.Net(bind).Reason, "a TCP listener")

	mkdir := guard.FileAccess{Op: guard.Write, Path: "/opt/b/plugins", Mkdir: true, Program: "/opt/b/browser"}
	assert.Equal(t, quiet, outcome(p.File(mkdir)))
	mkdir.Path = home + "/plugins"
	assert.Equal(t, guard.ReasonHome, outcome(p.File(mkdir)))

	device := guard.FileAccess{Op: guard.Write, Path: "/dev/gpu0", Open: true, Program: "browser"}
	assert.Equal(t, quiet, outcome(p.File(device)))
	for _, change := range []func(*guard.FileAccess){
		func(a *guard.FileAccess) { a.Program = "server" },
		func(a *guard.FileAccess) { a.Path = "/dev/sda" },
		func(a *guard.FileAccess) { a.Open = false },
	} {
		a := device
		change(&a)
		assert.Equal(t, guard.ReasonOutside, outcome(p.File(a)), a)
	}
}

func TestProbeOfAToolchainThatIsNotNamedIsUnlistedUnderStrict(t *testing.T) {
	p := testPolicy()
	p.Wider.Toolchains = []guard.ToolchainGrant{{Name: "chromium", Probes: []guard.Probes{browser}}}
	a := guard.NetAccess{Op: guard.Connect, Socket: "/run/bus", Holder: guard.Stranger, Program: "browser"}
	v := p.Net(a)
	assert.Equal(t, guard.Unlisted, v.Class)
	assert.Equal(t, "chromium", v.Toolchain)
	p.Strictness = guard.Standard
	assert.Equal(t, quiet, outcome(p.Net(a)))
}
