package decision

import (
	"path/filepath"
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Probes are calls that some programs make on their own to find out what the machine offers. Such a call fails as it
// would on a machine that lacks the feature, and is not a violation.
type Probes struct {
	// Programs are the file names of the executables that are excused. An empty list excuses every program.
	Programs []string
	// Sockets are the paths of Unix sockets that the programs dial.
	Sockets []string
	// Routes are the addresses to which the programs connect a UDP socket, which sends nothing, to see if there is a
	// route.
	Routes []string
	// SourcePorts is set if the programs try random ports for a UDP socket before they let the kernel choose one. That
	// last bind is permitted, as a connect would do the same, so that the guard sees where the socket is then
	// connected.
	SourcePorts bool
	// Devices are the paths, or patterns, that the programs open for writing.
	Devices []string
	// Beside names the directories that the programs try to create beside their own executable.
	Beside []string
}

// excuseNet returns the answer to a bind or a connect that is a probe.
func (p *Policy) excuseNet(a NetAccess, standard bool) (Verdict, bool) {
	return p.excuse(a.Program, standard, func(probes Probes) (syscall.Errno, bool) {
		switch {
		case a.Op == Bind && a.Addr.Port() == 0:
			return 0, probes.SourcePorts && a.Datagram && a.Addr.Addr().IsUnspecified()
		case a.Op == Bind:
			return syscall.EADDRINUSE, probes.SourcePorts && a.Datagram && a.Addr.Addr().IsUnspecified()
		case a.Socket != "":
			return syscall.ENOENT, slices.Contains(probes.Sockets, a.Socket)
		}
		return syscall.ENETUNREACH, a.Datagram && a.SendsNothing && slices.Contains(probes.Routes, a.Target())
	})
}

// excuseFile returns the quiet refusal of a file access that is a probe.
func (p *Policy) excuseFile(a FileAccess, standard bool) (Verdict, bool) {
	return p.excuse(a.Program, standard, func(probes Probes) (syscall.Errno, bool) {
		if a.Mkdir && filepath.Dir(a.Path) == filepath.Dir(a.Program) {
			return syscall.EACCES, slices.Contains(probes.Beside, filepath.Base(a.Path))
		}
		return syscall.EACCES, a.Open && fspath.CoveredByAny(a.Path, probes.Devices)
	})
}

// excuse asks match about each set of probes that applies to program.
func (p *Policy) excuse(program string, standard bool, match func(Probes) (syscall.Errno, bool)) (Verdict, bool) {
	grants := []ToolchainGrant{{Probes: p.Probes}}
	if standard {
		grants = append(grants, p.Wider.Toolchains...)
	}
	for _, grant := range grants {
		for _, probes := range grant.Probes {
			applies := len(probes.Programs) == 0 || slices.Contains(probes.Programs, filepath.Base(program))
			if errno, isProbe := match(probes); applies && isProbe {
				return Verdict{Errno: errno, Toolchain: grant.Name}, true
			}
		}
	}
	return Verdict{}, false
}
