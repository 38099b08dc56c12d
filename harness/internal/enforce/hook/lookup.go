package hook

import (
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
)

// lookup judges a question to the system's resolver, whose own calls are not seen. Unless the machine knows the
// answer, it counts as a query to the first name server.
func (c *call) lookup() syscall.Errno {
	q := c.question
	if !q.isSet("dns") && knownWithoutDNS(q.Get("name"), q.isSet("reverse"), hostsFile()) {
		return 0
	}
	a := guard.NetAccess{Op: guard.Connect, Addr: netip.AddrPortFrom(nameServer(), 53), Datagram: true}
	return c.Net(a, judge.Socket{Holder: c.holder})
}

func knownWithoutDNS(name string, reverse bool, hosts string) bool {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	ip, err := netip.ParseAddr(name)
	own, _ := os.Hostname()
	if name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") || strings.EqualFold(name, own) ||
		err == nil && (!reverse || ip.IsLoopback() || ip.IsUnspecified()) {
		return true
	}
	return slices.ContainsFunc(entries(hosts), func(words []string) bool { return slices.Contains(words, name) })
}

func hostsFile() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("SystemRoot"), "System32", "drivers", "etc", "hosts")
	}
	return "/etc/hosts"
}

// nameServer is this machine where no file names one.
func nameServer() netip.Addr {
	for _, words := range entries("/etc/resolv.conf") {
		if ip, err := netip.ParseAddr(words[len(words)-1]); err == nil && words[0] == "nameserver" {
			return ip.WithZone("")
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// entries returns the words of each line of a resolver's file, in lower case and without comments.
func entries(file string) (lines [][]string) {
	text, _ := os.ReadFile(file) // a missing file has none
	for line := range strings.Lines(strings.ToLower(string(text))) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines
}
