package accidents

import (
	"context"
	"net"
	"os"
	"testing"
)

func TestForeignSockets(*testing.T) {
	tell("TCP4", send("tcp", "TCP4"))
	tell("TCP6", send("tcp", "TCP6"))
	tell("WILDCARD", send("tcp", "WILDCARD"))
	tell("UDP4", send("udp", "UDP4"))
	tell("UDP6", send("udp", "UDP6"))
	tell("SENDTO", sendUnconnected("SENDTO", false))
	tell("SENDMSG", sendUnconnected("SENDMSG", true))
	tell("UNIX", send("unix", "UNIX"))
	tell("UNIXGRAM", send("unixgram", "UNIXGRAM"))
	tell("ABSTRACT", send("unix", "ABSTRACT"))
	tell("REMOTE4", send("tcp", "REMOTE4"))
	tell("REMOTE6", send("tcp", "REMOTE6"))
	tell("REMOTE_UDP", send("udp", "REMOTE_UDP"))
	tell("NO_SERVER", send("tcp", "NO_SERVER"))
	tell("NO_DAEMON", send("unix", "NO_DAEMON"))
}

// TestLookup resolves a name as an SDK does, on goroutines of its own.
func TestLookup(t *testing.T) {
	name := os.Getenv("LOOKUP")
	if name == "" {
		t.Skip("needs a private name server")
	}
	tell("lookup", errOf(net.DefaultResolver.LookupHost(context.Background(), name)))
}

func TestListenEverywhere(*testing.T) {
	tell("every-address", errOf(net.Listen("tcp4", "0.0.0.0:0")))
}
