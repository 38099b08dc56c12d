//go:build integration && linux

package stacks_test

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// fixedPortScript knows only the fixed port, like code with a hard-coded address.
const fixedPortScript = `import errno, socket, sys
role, address = sys.argv[1], ("127.0.0.1", int(sys.argv[2]))
if role == "early":
    assert socket.socket().connect_ex(address) == errno.ECONNREFUSED
elif role == "serve":
    server = socket.create_server(address)
    while True:
        try:
            server.accept()[0].sendall(b"stack")
        except OSError:
            pass
else:
    for timeout in None, 60:  # a blocking connect, and a non-blocking one
        assert socket.create_connection(("localhost", address[1]), timeout).recv(5) == b"stack"
    try:
        socket.socket().bind(address)
    except OSError as error:
        print("reached the stack, and bind gave", errno.errorcode[error.errno])
`

// ownServer stands in for the developer's server. It counts its connections.
func ownServer(t *testing.T) (_ net.Listener, port int, connections *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	connections = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			conn.Close()
		}
	}()
	return listener, listener.Addr().(*net.TCPAddr).Port, connections
}

func TestAFixedPortMeansTheStacksAppAndNeverTheDevelopersServer(t *testing.T) {
	t.Parallel()
	world.Need(t, "/usr/bin/python3")
	world.Each(t, func(t *testing.T, w *world.World) {
		listener, port, connections := ownServer(t)
		w.Write("fixed.py", fixedPortScript)
		w.Write("scratch.yaml", fmt.Sprintf(`apps:
  db:
    port: %d
    init: /usr/bin/python3 fixed.py early %[1]d
    run: /usr/bin/python3 fixed.py serve %[1]d
    ready: {tcp: true}
    suite: {run: /usr/bin/python3 fixed.py dial %[1]d}
`, port))
		w.Scratch("run", "db").Expect(0, "reached the stack, and bind gave EADDRINUSE")

		w.Env["SCRATCH_GUARD"] = "env"
		w.Scratch("run", "db").Expect(2, fmt.Sprintf("the fixed port %d is in use", port))
		assert.Zero(t, connections.Load())

		listener.Close()
		w.Scratch("run", "db").Expect(0, "reached the stack", fmt.Sprintf("127.0.0.1:%d", port))
	})
}

func TestAFixedPortMustBeAPortOfOneApp(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	for apps, message := range map[string]string{
		`web: {run: "true", port: 70000}`:                                               "from 1 to 65535, found 70000",
		`db: {run: "true", port: 5432}, web: {run: "true", needs: [db], ports: [5432]}`: "has the fixed port 5432",
	} {
		w.Write("scratch.yaml", "apps: {"+apps+"}\n")
		w.Scratch("run", "web").Expect(2, message)
	}
}
