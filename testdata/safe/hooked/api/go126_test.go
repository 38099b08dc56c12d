//go:build go1.26

package api

import (
	"net"
	"net/netip"
	"testing"
)

func TestDialerOfGo126(*testing.T) {
	d, from, to := new(net.Dialer), netip.AddrPort{}, netip.MustParseAddrPort("127.0.0.1:5432")
	tell("net.Dialer.DialTCP", errOf(d.DialTCP(ctx, "tcp", from, to)))
	tell("net.Dialer.DialUDP", errOf(d.DialUDP(ctx, "udp", from, to)))
	tell("net.Dialer.DialUnix", errOf(d.DialUnix(ctx, "unixgram", nil, &net.UnixAddr{Name: "@daemon"})))
	if remote := netip.MustParseAddr("192.0.2.53"); uid == 0 {
		tell("net.Dialer.DialIP", errOf(d.DialIP(ctx, "ip4:253", netip.IPv4Unspecified(), remote)))
	}
}
