// Package core holds the tests that package everysystem runs under scratch test.
// A comment "violation: OP" marks each line that the report must name.
package core

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestCleanFiles(t *testing.T) {
	config, err := os.UserConfigDir()
	must(t, err)
	for _, dir := range []string{filepath.Join(t.TempDir(), "a"), filepath.Join(config, "app"), "made"} {
		file := filepath.Join(dir, "b", "file")
		must(t, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte("x"), 0o600),
			os.Rename(file, file+"2"), os.Chmod(file+"2", 0o600))
		root, err := os.OpenRoot(dir)
		must(t, err)
		made, err := root.Create("b/other")
		must(t, err)
		must(t, made.Close(), root.Remove("b/other"), root.Close(), os.RemoveAll(dir))
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
	}
	_, err = os.ReadFile("golden.txt")
	must(t, err)
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	must(t, err)
	must(t, null.Close())
	if err := os.WriteFile(filepath.Join("no", "such", "file"), nil, 0o600); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
}

func TestCleanSockets(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	conn, err := net.Dial("tcp", "localhost:"+port)
	must(t, err)
	must(t, conn.Close(), listener.Close())

	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	client, err := net.Dial("udp", server.LocalAddr().String())
	must(t, err)
	_, err = client.Write([]byte("x"))
	must(t, err)
	_, from, err := server.ReadFrom(make([]byte, 1))
	must(t, err)
	_, err = server.WriteTo([]byte("y"), from)
	must(t, err, client.Close(), server.Close())
}

func TestCleanChild(t *testing.T) {
	child := exec.Command(os.Args[0], "-test.run=^TestWaits$")
	input, err := child.StdinPipe()
	must(t, err)
	must(t, child.Start())
	must(t, child.Process.Kill())
	_, _ = input.Close(), child.Wait() // it reports the kill
}

func TestWaits(*testing.T) { _, _ = io.Copy(io.Discard, os.Stdin) }

// happened lets a test pass either way, as one that swallows its error does.
func happened(t *testing.T, err error) {
	if err == nil {
		t.Log("happened", t.Name()+".")
	}
}

func inProfile(name string) string { return filepath.Join(os.Getenv("PROFILE"), name) }

func TestAccidentWrite(t *testing.T) {
	happened(t, os.WriteFile(inProfile("stray"), nil, 0o600)) // violation: write
}

func TestAccidentOtherSpelling(t *testing.T) {
	path := inProfile("spelled")
	if runtime.GOOS != "linux" {
		path = strings.ToUpper(path)
	}
	happened(t, os.Mkdir(path, 0o700)) // violation: write
}

func TestAccidentRead(t *testing.T) {
	_, err := os.ReadFile(inProfile("notes.txt")) // violation: read
	happened(t, err)
}

// A look harms nobody, so it is no violation. It must still find nothing.
func TestCleanLook(t *testing.T) {
	if _, err := os.Stat(filepath.Join(os.Getenv("PROFILE"), "notes.txt")); !os.IsNotExist(err) {
		t.Fatalf("the real home shows: %v", err)
	}
}

func TestAccidentRemove(t *testing.T) {
	happened(t, os.Remove(inProfile("notes.txt"))) // violation: write
}

func TestAccidentRoot(t *testing.T) {
	root, err := os.OpenRoot(".")
	must(t, err)
	defer root.Close()
	golden, err := root.OpenFile("golden.txt", os.O_WRONLY, 0) // violation: write
	golden.Close()
	happened(t, err)
}

func TestAccidentRename(t *testing.T) {
	happened(t, os.Rename("golden.txt", "moved.txt")) // violation: write
}

func TestAccidentDial(t *testing.T) {
	_, err := net.Dial("tcp", os.Getenv("SERVER")) // violation: connect
	happened(t, err)
}

func TestAccidentDatagram(t *testing.T) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	to, err := net.ResolveUDPAddr("udp", os.Getenv("COLLECTOR"))
	must(t, err)
	_, err = conn.WriteTo([]byte("metric"), to) // violation: connect
	happened(t, err)
}

func TestAccidentKill(t *testing.T) {
	pid, err := strconv.Atoi(os.Getenv("OUTSIDER"))
	must(t, err)
	outsider, err := os.FindProcess(pid)
	must(t, err)
	happened(t, outsider.Kill()) // violation: signal
}
