package probe

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInnocent(t *testing.T) {
	t.Log("built with", runtime.Version())
	home, err := os.UserHomeDir()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(home, "stray"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(t.TempDir(), "file"), nil, 0o600))
}

// TestViolation writes to the stand-in home, which holds this checkout, and swallows the error.
func TestViolation(*testing.T) {
	_ = os.WriteFile("../../stray", nil, 0o600)
}

func TestLease(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	must(t, conn.Close())
}

func TestListedProgram(t *testing.T) {
	for i := range 40 {
		word := strconv.Itoa(i)
		out, err := exec.Command("arguments", word).CombinedOutput()
		if err != nil || strings.TrimSpace(string(out)) != `["`+word+`"]` {
			t.Fatalf("start %d: %v: %s", i, err, out)
		}
	}
}
