package hook

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var uses = map[string]judge.Use{
	"look": judge.Look, "rewrite": judge.Rewrite, "create": judge.Create, "makeDir": judge.MakeDir,
	"remove": judge.Remove, "replace": judge.Replace, "alter": judge.Alter, "share": judge.Share,
}

// keepsLink reports whether a use never follows a symlink in the last element.
func keepsLink(use judge.Use) bool {
	if use == judge.Share {
		return fspath.System != "darwin" // there, a hard link to a symlink is a new name for its target
	}
	return slices.Contains([]judge.Use{judge.Create, judge.MakeDir, judge.Remove, judge.Replace}, use)
}

func (c *call) file() (syscall.Errno, error) {
	q := c.question
	paths, names := q.Values["path"], q.Values["use"]
	if len(paths) == 0 || len(paths) != len(names) {
		return 0, errors.New("each path needs a use")
	}
	files, opening := make([]judge.File, len(paths)), false
	for i, path := range paths {
		use, known := uses[names[i]]
		follow := !q.isSet("nofollow") && !keepsLink(use)
		if names[i] == "open" {
			flags, err := q.openFlags()
			if err != nil {
				return 0, err
			}
			use, follow = flags.Use()
			files[i].Truncates = flags.Truncates()
			// On Windows, a stat opens the file without any rights.
			known, opening = true, use != judge.Look || runtime.GOOS != "windows"
		}
		if !known || !filepath.IsAbs(path) {
			return 0, errors.New("a use is unknown, or a path is not absolute")
		}
		if filepath.Base(path) == trialName && fspath.Within(filepath.Clean(path), c.address) {
			c.passedTrial.Store(true)
			return syscall.ENOENT, nil
		}
		files[i].Route, files[i].Use = judge.Walk(c.pid, path, follow), use
	}
	return c.Files(opening, files...), nil
}

func (c *call) socket(op string) (syscall.Errno, error) {
	q := c.question
	a, route, err := c.socketAddress(op == "connect")
	if err != nil {
		return 0, err
	}
	c.Lock()
	fd, s := q.number("fd"), judge.Socket{Multipath: q.Get("network") == "mptcp", Holder: c.holder}
	switch op {
	case "bound":
		a.Op = guard.Bind
		c.Sockets.Note(socketID(c.pid, fd), a)
		return 0, nil
	case "listen":
		return c.listen(a, s), nil
	case "bind":
		return c.bind(a, route, s), nil
	}
	if judge.InClosedDescriptor(c.pid, route.Path) {
		return syscall.ENOENT, nil
	}
	a.Op = guard.Connect
	if !q.isSet("send") {
		s.Sorting = func() bool { return c.InGoFunction("net.srcAddrs") }
	}
	return c.Net(a, s), nil
}

// socketAddress reads network and address. The route is set for the path of a Unix socket.
func (c *call) socketAddress(follow bool) (a decision.NetAccess, route fspath.Route, err error) {
	switch network, address := c.question.Get("network"), c.question.Get("address"); {
	case network == "unix" && strings.HasPrefix(address, "@"):
		a.Socket = address
	case network == "unix" && filepath.IsAbs(address):
		route = judge.Walk(c.pid, address, follow)
		a.Socket = route.Path
	case slices.Contains([]string{"tcp", "mptcp", "udp", "ip"}, network):
		a.Addr, err = netip.ParseAddrPort(address)
		a.Addr = netip.AddrPortFrom(a.Addr.Addr().WithZone(""), a.Addr.Port())
		a.Datagram = !strings.HasSuffix(network, "tcp")
	default:
		err = errors.New("the network is unknown, or a path is not absolute")
	}
	return a, route, err
}

func (c *call) bind(a decision.NetAccess, route fspath.Route, s judge.Socket) (refusal syscall.Errno) {
	a.Op = guard.Bind
	c.requested[c.question.number("fd")] = a.Addr
	if route.Path != "" {
		if refusal = c.SocketFile(route); refusal == syscall.EADDRINUSE {
			return refusal
		}
	}
	// On Windows every dial begins with such a bind.
	if runtime.GOOS != "windows" || a.Datagram || a.Addr.Port() != 0 || !a.Addr.Addr().IsUnspecified() {
		refusal = cmp.Or(refusal, c.Net(a, s))
	}
	if refusal == 0 && c.question.isSet("listen") {
		return c.listen(a, s)
	}
	return refusal
}

func (c *call) listen(a decision.NetAccess, s judge.Socket) syscall.Errno {
	if a.Socket != "" {
		return 0 // its bind has been judged
	}
	// A rule cannot name the port that the system has chosen.
	if requested := c.requested[c.question.number("fd")]; requested.Addr() == a.Addr.Addr() {
		a.Addr = requested
	}
	a.Op, a.Listen = guard.Bind, true
	return c.Net(a, s)
}

// holder finds out who listens at an address. A port that the tree has closed, and that no other process holds, still
// counts as the tree's. The system refuses a dial to a closed port anyway, and an outer sandbox may hide the sockets
// that are open.
func (c *call) holder(a decision.NetAccess) decision.Holder {
	if holder := c.listener(a); holder != decision.Closed {
		return holder
	}
	return decision.Tree
}

// lookup judges a question to the system's resolver, whose own calls are not seen. Unless the machine knows the
// answer, it counts as a query to the first name server.
func (c *call) lookup() syscall.Errno {
	q := c.question
	if !q.isSet("dns") && knownWithoutDNS(q.Get("name"), q.isSet("reverse"), hostsFile()) {
		return 0
	}
	a := decision.NetAccess{Op: guard.Connect, Addr: netip.AddrPortFrom(nameServer(), 53), Datagram: true}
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

// nameServer returns the first name server in resolv.conf, or else the loopback address.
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
