// Package busy does what the tests of real projects do, and nothing harmful.
package busy

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GREETING=hello")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestServer(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	reply, err := http.Get(server.URL)
	must(t, err)
	reply.Body.Close()
}

func TestEveryAddress(t *testing.T) {
	l, err := net.Listen("tcp", ":0")
	must(t, err)
	defer l.Close()
	c, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	c.Close()
}

func TestShell(t *testing.T) {
	if out := run(t, "", "/bin/sh", "-c", "echo $GREETING | tr h j"); out != "jello\n" {
		t.Fatal(out)
	}
	run(t, "", "sh", "-c", "true")
}

func TestGit(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "git", "init", "-q")
	run(t, dir, "git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "a")
	run(t, "", "git", "status", "--short")
}

func TestGo(t *testing.T) { run(t, "", "go", "list", "./...") }

// A copy stands for a program that the test builds, which takes long with a cold cache.
func TestBuiltProgram(t *testing.T) {
	program, err := os.ReadFile("/bin/true")
	must(t, err)
	tool := filepath.Join(t.TempDir(), "true")
	must(t, os.WriteFile(tool, program, 0o755))
	run(t, "", tool, t.TempDir())
}

func TestNewFiles(t *testing.T) {
	dir, err := os.MkdirTemp(".", "work")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "a"), nil, 0o644))
	must(t, os.RemoveAll(dir))
	must(t, os.WriteFile("result.txt", nil, 0o644))
}

func TestMachine(t *testing.T) {
	_, err := os.ReadDir("/etc")
	must(t, err)
}
