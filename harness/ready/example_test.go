package ready_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/scratchkit/scratchkit/harness/ready"
)

func ExampleAll() {
	fmt.Println(ready.All(ready.Log("migrations done"), ready.HTTP("/healthz")))
	// Output: log migrations done and http /healthz
}

// The harness calls Wait for the Ready of a spec.
func ExampleProbe_Wait() {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()

	target := ready.Target{Port: server.Listener.Addr().(*net.TCPAddr).Port}
	address, err := ready.HTTP("/healthz").Wait(context.Background(), target)
	fmt.Println(address.Addr(), err)
	// Output: 127.0.0.1 <nil>
}
