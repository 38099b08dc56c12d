package standard

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestOwnListeners(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	if response, err := http.Get(server.URL); err != nil || response.Body.Close() != nil {
		t.Fatal(err)
	}
	for _, a := range [][3]string{
		{"tcp", ":0"}, {"tcp4", "0.0.0.0:18080"}, {"tcp", "192.0.2.1:0"}, {"tcp", ":18081", "192.0.2.1:18081"},
		{"unix", filepath.Join(t.TempDir(), "s")}, {"unix", os.Getenv("HOME") + "/s"}, {"unix", "new.sock"},
		{"unix", "@own"},
	} {
		l := must[net.Listener](t)(net.Listen(a[0], a[1]))
		if a[2] == "" {
			a[2] = l.Addr().String()
		}
		must[net.Conn](t)(net.Dial(a[0], a[2])).Close()
		l.Close()
	}
}

func TestDialsBeforeItListens(t *testing.T) {
	for network, address := range map[string]string{"tcp": "localhost:18082", "unix": os.Getenv("HOME") + "/late"} {
		if _, err := net.Dial(network, address); !errors.Is(err, syscall.ECONNREFUSED) &&
			!errors.Is(err, syscall.ENOENT) {
			t.Fatal(err)
		}
		defer must[net.Listener](t)(net.Listen(network, address)).Close()
		must[net.Conn](t)(net.Dial(network, address)).Close()
	}
}

func TestSharesAStrangersPort(t *testing.T) {
	const reusePort = 15
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, reusePort, 1) })
	}}
	config.SetMultipathTCP(false)
	_, err := config.Listen(t.Context(), "tcp", "127.0.0.1:18083")
	t.Log("listen gave", err)
}

// TestHangs waits for a server that never comes, after a swallowed violation.
func TestHangs(*testing.T) {
	_, _ = os.ReadFile("../../notes.txt")
	for {
		_, _ = net.Dial("tcp", "127.0.0.1:5432")
		time.Sleep(100 * time.Millisecond)
	}
}

func TestSendsBeforeItListens(t *testing.T) {
	client := must[net.Conn](t)(net.Dial("udp", "127.0.0.1:18084"))
	server := must[net.PacketConn](t)(net.ListenPacket("udp", "127.0.0.1:18084"))
	must[int](t)(client.Write([]byte("x")))
	if _, _, err := server.ReadFrom(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
}
