package ordinary

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func wantError(t *testing.T, want, got error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestQuietWhatFailsAnyway(t *testing.T) {
	wantError(t, os.ErrNotExist, errOf(os.ReadFile("/nonexistent")))
	wantError(t, os.ErrNotExist, errOf(os.Stat("/nonexistent")))
	wantError(t, os.ErrNotExist, os.WriteFile("/nonexistent/folder/file", nil, 0o644))
	wantError(t, os.ErrNotExist, exec.Command("/nonexistent/program").Run())
	wantError(t, os.ErrNotExist, exec.Command("./missing").Run())
	wantError(t, os.ErrNotExist, errOf(os.ReadFile("testdata/missing")))
	wantError(t, syscall.ENOTDIR, os.Mkdir("/dev/null/folder", 0o755))
	wantError(t, os.ErrNotExist, errOf(os.Open("")))
	wantError(t, os.ErrNotExist, errOf(net.Dial("unix", "/proc/self/fd/999/socket")))
}

func TestQuietWhatEvenRootCannotMake(t *testing.T) {
	wantError(t, os.ErrNotExist, os.MkdirAll("/proc/nonexistent/folder", 0o755))
	wantError(t, os.ErrNotExist, os.WriteFile("/proc/nonexistent", nil, 0o644))
	if os.MkdirAll("/sys/nonexistent/folder", 0o755) == nil {
		t.Error("made a folder in /sys")
	}
}

func TestQuietMkdirOfWhatExists(t *testing.T) {
	wantError(t, os.ErrExist, os.Mkdir("testdata", 0o755))
	check(t, os.MkdirAll("testdata", 0o755))
}

// TestQuietDeadPorts needs a network in which nothing listens there.
func TestQuietDeadPorts(t *testing.T) {
	for _, port := range []string{"0", "1", "9"} {
		wantError(t, syscall.ECONNREFUSED, errOf(net.Dial("tcp", "127.0.0.1:"+port)))
		if conn, err := net.Dial("tcp", "localhost:"+port); err == nil {
			t.Errorf("reached %v", conn.RemoteAddr())
		}
	}
}

func TestQuietSearchAlongPath(t *testing.T) {
	wantError(t, exec.ErrNotFound, errOf(exec.LookPath("no-such-program")))
	wantError(t, exec.ErrNotFound, exec.Command("no-such-program").Run())
	_, err := exec.LookPath("sh")
	t.Log("looking is not starting:", err)
}

func TestQuietFoldersAboveTheCheckout(t *testing.T) {
	dir, err := os.Getwd()
	check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		check(t, errOf(os.Stat(dir)))
	}
}

func TestQuietInterfaces(t *testing.T) {
	check(t, errOf(net.InterfaceAddrs()))
	check(t, errOf(net.LookupHost("localhost")))
}

func TestQuietAskingWhetherAProcessLives(t *testing.T) {
	parent, err := os.FindProcess(os.Getppid())
	check(t, err)
	check(t, parent.Signal(syscall.Signal(0)))
}
