package decision_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

var browser = decision.Probes{
	Programs: []string{"browser"}, Sockets: []string{"/run/bus"}, Routes: []string{"192.0.2.1:443"},
	Devices: []string{"/dev/gpu*"}, SourcePorts: true, Beside: []string{"plugins"},
}

func TestOnlyTheProbesOfTheirOwnProgramsAreExcused(t *testing.T) {
	p := appPolicy()
	p.Probes = []decision.Probes{browser}
	route := decision.NetAccess{Addr: netip.MustParseAddrPort("192.0.2.1:443"), Datagram: true, SendsNothing: true}
	for name, c := range map[string]struct {
		access  decision.NetAccess
		excused bool
	}{
		"the socket":     {decision.NetAccess{Socket: "/run/bus", Holder: decision.Stranger}, true},
		"another socket": {decision.NetAccess{Socket: "/run/docker.sock", Holder: decision.Stranger}, false},
		"the route":      {route, true},
		"a datagram":     {decision.NetAccess{Addr: route.Addr, Datagram: true}, false},
		"TCP":            {decision.NetAccess{Addr: route.Addr, SendsNothing: true}, false},
		"DNS": {
			decision.NetAccess{Addr: netip.MustParseAddrPort("192.0.2.1:53"), Datagram: true, SendsNothing: true},
			false},
	} {
		a := c.access
		a.Op, a.Program = decision.Connect, "browser"
		assert.NotZero(t, p.Net(a).Errno, name)
		assert.Equal(t, c.excused, outcome(p.Net(a)) == quiet, name)
		a.Program = "server"
		assert.NotEmpty(t, p.Net(a).Reason, name)
	}

	bind := decision.NetAccess{
		Op: decision.Bind, Addr: netip.MustParseAddrPort("0.0.0.0:40000"), Datagram: true, Program: "browser",
	}
	assert.Equal(t, quiet, outcome(p.Net(bind)))
	bind.Datagram = false
	assert.NotEmpty(t, p.Net(bind).Reason, "a TCP listener")

	mkdir := decision.FileAccess{Op: decision.Write, Path: "/opt/b/plugins", Mkdir: true, Program: "/opt/b/browser"}
	assert.Equal(t, quiet, outcome(p.File(mkdir)))
	mkdir.Path = home + "/plugins"
	assert.Equal(t, decision.ReasonHome, outcome(p.File(mkdir)))

	device := decision.FileAccess{Op: decision.Write, Path: "/dev/gpu0", Open: true, Program: "browser"}
	assert.Equal(t, quiet, outcome(p.File(device)))
	for _, change := range []func(*decision.FileAccess){
		func(a *decision.FileAccess) { a.Program = "server" },
		func(a *decision.FileAccess) { a.Path = "/dev/sda" },
		func(a *decision.FileAccess) { a.Open = false },
	} {
		a := device
		change(&a)
		assert.Equal(t, decision.ReasonOutside, outcome(p.File(a)), a)
	}
}

func TestProbeOfAToolchainThatIsNotNamedIsUnlistedUnderStrict(t *testing.T) {
	p := testPolicy()
	p.Wider.Toolchains = []decision.ToolchainGrant{{Name: "chromium", Probes: []decision.Probes{browser}}}
	a := decision.NetAccess{Op: decision.Connect, Socket: "/run/bus", Holder: decision.Stranger, Program: "browser"}
	v := p.Net(a)
	assert.Equal(t, decision.Unlisted, v.Class)
	assert.Equal(t, "chromium", v.Toolchain)
	p.Strictness = decision.Standard
	assert.Equal(t, quiet, outcome(p.Net(a)))
}
