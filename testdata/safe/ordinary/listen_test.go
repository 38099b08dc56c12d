package ordinary

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
)

func get(t *testing.T, client *http.Client, url string) {
	t.Helper()
	reply, err := client.Get(url)
	check(t, err)
	check(t, reply.Body.Close())
}

func TestHTTP(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	get(t, http.DefaultClient, server.URL)
	get(t, http.DefaultClient, strings.Replace(server.URL, "127.0.0.1", "localhost", 1))
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	get(t, server.Client(), server.URL)
}

func TestOwnListeners(t *testing.T) {
	for _, at := range [][2]string{
		{"tcp", "localhost:0"}, {"tcp", "[::1]:0"}, {"unix", t.TempDir() + "/s"}, {"unix", "@" + os.TempDir()},
	} {
		l, err := net.Listen(at[0], at[1])
		if errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) {
			continue // no IPv6
		}
		check(t, err)
		conn, err := net.Dial(at[0], l.Addr().String())
		check(t, err)
		conn.Close()
		l.Close()
		if conn, err := net.Dial(at[0], l.Addr().String()); err == nil || errors.Is(err, os.ErrPermission) {
			t.Errorf("a dial to the closed %v gave %v, %v", at, conn, err)
		}
	}
}

func TestOwnDatagrams(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	client, err := net.Dial("udp", server.LocalAddr().String())
	check(t, err)
	check(t, errOf(io.WriteString(client, "ping")))
	_, from, err := server.ReadFrom(make([]byte, 4))
	check(t, err)
	check(t, errOf(server.WriteTo([]byte("pong"), from)))
	check(t, errOf(client.Read(make([]byte, 4))))
}
