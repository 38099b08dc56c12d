package proc

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// SocketKind selects sockets by protocol and state.
type SocketKind struct {
	protocol uint8
	states   uint32
	table    string
}

// The kinds of socket. TCPBound adds those that do not listen yet, from Linux 6.5.
var (
	TCPListening = SocketKind{unix.IPPROTO_TCP, 1 << 10, "tcp"}
	TCPBound     = SocketKind{unix.IPPROTO_TCP, 1<<10 | 1<<13, "tcp"}
	UDP          = SocketKind{unix.IPPROTO_UDP, ^uint32(0), "udp"}

	tcpEstablished = SocketKind{unix.IPPROTO_TCP, 1 << 1, "tcp"}
)

// Sockets lists the sockets of a kind on a port, or on every port for 0.
func Sockets(kind SocketKind, port int) []Socket {
	var found []Socket
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		sockets, err := querySockDiag(kind, family, port)
		if err != nil {
			// This is a hundred times slower, but works without the kernel's diag modules.
			sockets = readProcNet(kind, family)
		}
		found = append(found, sockets...)
	}
	return slices.DeleteFunc(found, func(s Socket) bool { return port != 0 && int(s.Addr.Port()) != port })
}

// querySockDiag asks NETLINK_SOCK_DIAG; the layouts are those of linux/inet_diag.h.
func querySockDiag(kind SocketKind, family uint8, port int) ([]Socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	request := make([]byte, unix.NLMSG_HDRLEN+56)
	native.PutUint32(request, uint32(len(request)))
	native.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	body := request[unix.NLMSG_HDRLEN:]
	body[0], body[1] = family, kind.protocol
	native.PutUint32(body[4:], kind.states)
	binary.BigEndian.PutUint16(body[8:], uint16(port))
	if _, err := unix.Write(fd, request); err != nil {
		return nil, err
	}
	var found []Socket
	buf := make([]byte, 8<<10)
	for {
		n, err := unix.Read(fd, buf)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			switch {
			case m.Header.Type == unix.NLMSG_DONE && (len(m.Data) < 4 || native.Uint32(m.Data) == 0):
				return found, nil
			case m.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(m.Data) < 72:
				return nil, errors.ErrUnsupported
			}
			address := func(ipAt, portAt int) netip.AddrPort {
				ip := netip.AddrFrom16([16]byte(m.Data[ipAt:]))
				if family == unix.AF_INET {
					ip = netip.AddrFrom4([4]byte(m.Data[ipAt:]))
				}
				return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(m.Data[portAt:]))
			}
			found = append(found, newSocket(address(8, 4), address(24, 6), uint64(native.Uint32(m.Data[68:]))))
		}
	}
}

func readProcNet(kind SocketKind, family uint8) []Socket {
	name := "/proc/self/net/" + kind.table
	if family == unix.AF_INET6 {
		name += "6"
	}
	data, _ := os.ReadFile(name)
	var found []Socket
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		if len(fields) < 10 {
			continue
		}
		state, _ := strconv.ParseUint(fields[3], 16, 5)
		inode, _ := strconv.ParseUint(fields[9], 10, 64)
		if addr := parseProcAddress(fields[1]); addr.IsValid() && kind.states&(1<<state) != 0 {
			found = append(found, newSocket(addr, parseProcAddress(fields[2]), inode))
		}
	}
	return found
}

func parseProcAddress(text string) netip.AddrPort {
	host, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(raw); i += 4 {
		native.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	ip, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(ip, uint16(port))
}

func newSocket(addr, peer netip.AddrPort, inode uint64) Socket {
	if peer.Port() == 0 {
		return Socket{Addr: addr, Inode: inode}
	}
	return Socket{addr, peer, inode}
}

// AbstractSockets lists the inodes of the Unix sockets that are bound to an abstract name, given with its @.
func AbstractSockets(name string) []uint64 {
	data, _ := os.ReadFile("/proc/self/net/unix")
	name = strings.ReplaceAll(name, "\x00", "@") // as the file shows it
	var inodes []uint64
	for line := range strings.Lines(string(data)) {
		// The name is the last column and may hold spaces. No other column holds an @.
		columns, rest, _ := strings.Cut(line, " @")
		if fields := strings.Fields(columns); len(fields) == 7 && "@"+rest == name+"\n" {
			inode, _ := strconv.ParseUint(fields[6], 10, 64)
			inodes = append(inodes, inode)
		}
	}
	return inodes
}

// Listeners lists the TCP listeners on a port, or on every port for 0.
func Listeners(port int) []Socket { return Sockets(TCPListening, port) }

// Connections lists the established TCP connections, once for each end that is on this machine.
func Connections() []Socket { return Sockets(tcpEstablished, 0) }

// SocketInode identifies the socket behind a descriptor; it is 0 for any other file.
func SocketInode(pid, fd int) (uint64, error) {
	link, err := os.Readlink(Path(pid, "fd/"+strconv.Itoa(fd)))
	number, ok := strings.CutPrefix(link, "socket:[")
	if err != nil || !ok {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
}

// HeldSockets returns the inodes of the sockets that the processes below pid have open.
func HeldSockets(pid int) map[uint64]bool { return socketsOf(Descendants(pid)) }

// TaggedSockets returns the inodes of the sockets that the processes with one of the tags have open.
func TaggedSockets(tags []Tag) map[uint64]bool {
	pids, _ := Numbers("/proc")
	return socketsOf(slices.DeleteFunc(pids, func(pid int) bool {
		return !slices.ContainsFunc(tags, func(t Tag) bool { return t.CarriedBy(pid) })
	}))
}

func socketsOf(pids []int) map[uint64]bool {
	held := map[uint64]bool{}
	for _, process := range pids {
		// If the descriptors cannot be listed, none of its sockets counts as held.
		fds, _ := Numbers(Path(process, "fd"))
		for _, fd := range fds {
			if inode, _ := SocketInode(process, fd); inode != 0 {
				held[inode] = true
			}
		}
	}
	return held
}
