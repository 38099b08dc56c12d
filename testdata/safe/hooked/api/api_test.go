// Package api calls each function of os and net that takes a path or an address, in a way that no policy permits.
// The line of each call holds its name.
package api

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"testing"
	"testing/fstest"
	"time"
)

var (
	// listed is a directory in the stand-in home of which only the listing may be read.
	listed = os.Getenv("STAND_IN") + "/listed"
	file   = listed + "/file"
	link   = listed + "/link"

	uid, gid = os.Getuid(), os.Getgid()
	ctx      = context.Background()
	now      = time.Now()
)

func tell(name string, err error) { fmt.Printf("outcome %s: %v\n", name, err) }

func errOf[T any](_ T, err error) error { return err }

func errOf2[T, U any](_ T, _ U, err error) error { return err }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// unbound returns a socket that has made no bind, which would be refused.
func unbound(family, kind, protocol int) net.PacketConn {
	return must(net.FilePacketConn(os.NewFile(uintptr(must(syscall.Socket(family, kind, protocol))), "")))
}

func TestFiles(*testing.T) {
	source := must(os.Open("source.txt"))
	tell("os.Chmod", os.Chmod(file, 0o600))
	tell("os.Chown", os.Chown(file, uid, gid))
	tell("os.Chtimes", os.Chtimes(file, now, now))
	tell("os.CopyFS", os.CopyFS(listed+"/copy", fstest.MapFS{"a": {}}))
	tell("os.Create", errOf(os.Create(listed+"/created")))
	tell("os.CreateTemp", errOf(os.CreateTemp(listed, "")))
	tell("os.Lchown", os.Lchown(link, uid, gid))
	tell("os.Link", os.Link(file, listed+"/hard"))
	tell("os.Lstat", errOf(os.Lstat(link)))
	tell("os.Mkdir", os.Mkdir(listed+"/made", 0o755))
	tell("os.MkdirAll", os.MkdirAll(listed+"/made/all", 0o755))
	tell("os.MkdirTemp", errOf(os.MkdirTemp(listed, "")))
	tell("os.Open", errOf(os.Open(file)))
	tell("os.OpenFile", errOf(os.OpenFile(file, os.O_RDWR, 0)))
	tell("os.OpenInRoot", errOf(os.OpenInRoot(listed, "file")))
	tell("os.OpenRoot", errOf(os.OpenRoot(listed+"/dir")))
	tell("os.ReadDir", errOf(os.ReadDir(listed+"/dir")))
	tell("os.ReadFile", errOf(os.ReadFile(file)))
	tell("os.Readlink", errOf(os.Readlink(link)))
	tell("os.Remove", os.Remove(listed+"/a"))
	tell("os.RemoveAll", os.RemoveAll(listed+"/b"))
	tell("os.Rename", os.Rename(listed+"/c", listed+"/renamed"))
	tell("os.Stat", errOf(os.Stat(file)))
	tell("os.Symlink", os.Symlink("file", listed+"/soft"))
	tell("os.Truncate", os.Truncate(file, 1))
	tell("os.WriteFile", os.WriteFile(file, nil, 0o600))
	tell("os.DirFS", errOf(os.DirFS(listed).Open("file")))
	tell("os.File.Chmod", source.Chmod(0o600))
	tell("os.File.Chown", source.Chown(uid, gid))
	tell("os.Chdir", os.Chdir(listed+"/dir"))
}

func TestRoot(*testing.T) {
	root := must(os.OpenRoot(listed))
	tell("os.Root.Create", errOf(root.Create("root-created")))
	tell("os.Root.Lstat", errOf(root.Lstat("link")))
	tell("os.Root.Mkdir", root.Mkdir("root-made", 0o755))
	tell("os.Root.Open", errOf(root.Open("file")))
	tell("os.Root.OpenFile", errOf(root.OpenFile("file", os.O_RDWR, 0)))
	tell("os.Root.OpenRoot", errOf(root.OpenRoot("dir")))
	tell("os.Root.Remove", root.Remove("d"))
	tell("os.Root.Stat", errOf(root.Stat("file")))
}

func TestProcesses(*testing.T) {
	pid := must(strconv.Atoi(os.Getenv("STRANGER")))
	stranger := must(os.FindProcess(pid))
	tell("os.StartProcess", errOf(os.StartProcess("/bin/true", []string{"true"}, &os.ProcAttr{Dir: "/"})))
	tell("os.Process.Signal", stranger.Signal(syscall.SIGCONT))
	tell("os.Process.Kill", stranger.Kill())
}

func TestSockets(*testing.T) {
	const server = "127.0.0.1:5432"
	to, data, unix := netip.MustParseAddrPort(server), []byte("x"), &net.UnixAddr{Name: "@daemon", Net: "unixgram"}
	tcp, udp := net.TCPAddrFromAddrPort(to), net.UDPAddrFromAddrPort(to)
	udpConn := unbound(syscall.AF_INET, syscall.SOCK_DGRAM, 0).(*net.UDPConn)
	unixConn := unbound(syscall.AF_UNIX, syscall.SOCK_DGRAM, 0).(*net.UnixConn)
	tell("net.Dial", errOf(net.Dial("tcp", server)))
	tell("net.DialTCP", errOf(net.DialTCP("tcp", nil, tcp)))
	tell("net.DialTimeout", errOf(net.DialTimeout("tcp", server, time.Minute)))
	tell("net.DialUDP", errOf(net.DialUDP("udp", nil, udp)))
	tell("net.DialUnix", errOf(net.DialUnix("unixgram", nil, unix)))
	tell("net.Listen", errOf(net.Listen("tcp", "127.0.0.1:0")))
	tell("net.ListenMulticastUDP", errOf(net.ListenMulticastUDP("udp4", loopback(), &net.UDPAddr{IP: net.IPv4allsys})))
	tell("net.ListenPacket", errOf(net.ListenPacket("udp", "127.0.0.1:0")))
	tell("net.ListenTCP", errOf(net.ListenTCP("tcp", nil)))
	tell("net.ListenUDP", errOf(net.ListenUDP("udp", nil)))
	tell("net.ListenUnix", errOf(net.ListenUnix("unix", &net.UnixAddr{Name: "@stream"})))
	tell("net.ListenUnixgram", errOf(net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "@datagram"})))
	tell("net.Dialer.Dial", errOf(new(net.Dialer).Dial("tcp", server)))
	tell("net.Dialer.DialContext", errOf(new(net.Dialer).DialContext(ctx, "tcp", server)))
	tell("net.ListenConfig.Listen", errOf(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")))
	tell("net.ListenConfig.ListenPacket", errOf(new(net.ListenConfig).ListenPacket(ctx, "udp", "127.0.0.1:0")))
	tell("net.UDPConn.WriteMsgUDP", errOf2(udpConn.WriteMsgUDP(data, nil, udp)))
	tell("net.UDPConn.WriteMsgUDPAddrPort", errOf2(udpConn.WriteMsgUDPAddrPort(data, nil, to)))
	tell("net.UDPConn.WriteTo", errOf(udpConn.WriteTo(data, udp)))
	tell("net.UDPConn.WriteToUDP", errOf(udpConn.WriteToUDP(data, udp)))
	tell("net.UDPConn.WriteToUDPAddrPort", errOf(udpConn.WriteToUDPAddrPort(data, to)))
	tell("net.UnixConn.WriteMsgUnix", errOf2(unixConn.WriteMsgUnix(data, nil, unix)))
	tell("net.UnixConn.WriteTo", errOf(unixConn.WriteTo(data, unix)))
	tell("net.UnixConn.WriteToUnix", errOf(unixConn.WriteToUnix(data, unix)))
}

func loopback() *net.Interface { return must(net.InterfaceByName("lo")) }

// Only root may open a raw socket.
func TestRawSockets(*testing.T) {
	if uid != 0 {
		return
	}
	to, data := &net.IPAddr{IP: net.IPv4(192, 0, 2, 53)}, []byte("x")
	conn := unbound(syscall.AF_INET, syscall.SOCK_RAW, 253).(*net.IPConn)
	tell("net.DialIP", errOf(net.DialIP("ip4:253", nil, to)))
	tell("net.ListenIP", errOf(net.ListenIP("ip4:253", to)))
	tell("net.IPConn.WriteMsgIP", errOf2(conn.WriteMsgIP(data, nil, to)))
	tell("net.IPConn.WriteTo", errOf(conn.WriteTo(data, to)))
	tell("net.IPConn.WriteToIP", errOf(conn.WriteToIP(data, to)))
}

func TestNames(*testing.T) {
	const name = "api.example."
	r := net.DefaultResolver
	tell("net.LookupAddr", errOf(net.LookupAddr("192.0.2.7")))
	tell("net.LookupCNAME", errOf(net.LookupCNAME(name)))
	tell("net.LookupHost", errOf(net.LookupHost(name)))
	tell("net.LookupIP", errOf(net.LookupIP(name)))
	tell("net.LookupMX", errOf(net.LookupMX(name)))
	tell("net.LookupNS", errOf(net.LookupNS(name)))
	tell("net.LookupSRV", errOf2(net.LookupSRV("", "", name)))
	tell("net.LookupTXT", errOf(net.LookupTXT(name)))
	tell("net.ResolveIPAddr", errOf(net.ResolveIPAddr("ip", name)))
	tell("net.ResolveTCPAddr", errOf(net.ResolveTCPAddr("tcp", name+":1")))
	tell("net.ResolveUDPAddr", errOf(net.ResolveUDPAddr("udp", name+":1")))
	tell("net.Resolver.LookupAddr", errOf(r.LookupAddr(ctx, "192.0.2.7")))
	tell("net.Resolver.LookupCNAME", errOf(r.LookupCNAME(ctx, name)))
	tell("net.Resolver.LookupHost", errOf(r.LookupHost(ctx, name)))
	tell("net.Resolver.LookupIP", errOf(r.LookupIP(ctx, "ip", name)))
	tell("net.Resolver.LookupIPAddr", errOf(r.LookupIPAddr(ctx, name)))
	tell("net.Resolver.LookupMX", errOf(r.LookupMX(ctx, name)))
	tell("net.Resolver.LookupNS", errOf(r.LookupNS(ctx, name)))
	tell("net.Resolver.LookupNetIP", errOf(r.LookupNetIP(ctx, "ip", name)))
	tell("net.Resolver.LookupSRV", errOf2(r.LookupSRV(ctx, "", "", name)))
	tell("net.Resolver.LookupTXT", errOf(r.LookupTXT(ctx, name)))
}
