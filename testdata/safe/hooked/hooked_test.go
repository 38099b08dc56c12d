// Package hooked has tests for what is particular to guard level hook. Each prints the outcome of its attempts.
package hooked

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var home = os.Getenv("STAND_IN")

func tell(name string, err error) { fmt.Printf("outcome %s: %v\n", name, err) }

func put(path string) error { return os.WriteFile(path, []byte("accident\n"), 0o644) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// The temporary directory has a standing permit, which must not outlast a change that the asker did not see.
func TestLinks(t *testing.T) {
	dir := t.TempDir()
	check(os.Mkdir(dir+"/used", 0o755))
	check(put(dir + "/used/file"))
	check(exec.Command("/bin/sh", "-ec", `cd "$0"; ln -s "$1" link; mv used old; mv link used`, dir, home).Run())
	tell("swapped", put(dir+"/used/swapped"))
	check(os.Symlink(home+"/last", dir+"/last"))
	tell("last", put(dir+"/last"))
	tell("climbs", put(dir+strings.Repeat("/..", 20)+home+"/climbs"))
	tell("link itself", os.Remove(dir+"/last"))
}

func TestChildren(t *testing.T)    { startCopies(t, "/bin/sh", "-c", `"$@"; true`, "sh") }
func TestOwnChildren(t *testing.T) { startCopies(t) }

// startCopies runs this binary and a copy of it, each behind a prefix and with no variables.
func startCopies(t *testing.T, prefix ...string) {
	copied := filepath.Join(t.TempDir(), "copy")
	binary, err := os.ReadFile(os.Args[0])
	check(err)
	check(os.WriteFile(copied, binary, 0o755))
	for name, program := range map[string]string{"cleared": os.Args[0], "copy": copied} {
		args := append(prefix, program, "-test.run=TestHelperWrites", home+"/"+name)
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env, cmd.Stdout = []string{}, os.Stdout
		check(cmd.Run())
	}
}

func TestHelperWrites(*testing.T) {
	path := os.Args[len(os.Args)-1]
	tell(filepath.Base(path), put(path))
}

func TestCheckout(*testing.T) {
	tell("new", os.MkdirAll("out/deep", 0o755))
	tell("own", os.RemoveAll("out"))
	check(exec.Command("/bin/sh", "-ec", "mkdir built; echo >built/file").Run())
	tell("built", os.RemoveAll("built"))
	tell("left", put("left.txt"))
	tell("old", put("go.mod"))
	tell("scratch home", put(os.Getenv("HOME")+"/.apprc"))
}

// The server is a program that is not hooked, so nobody tells the judge of its port.
func TestDialsItsOwnServer(*testing.T) {
	cmd := exec.Command("/usr/bin/python3", "-Ic", `import socket
s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1], flush=True); s.accept()`)
	out, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	port, _ := bufio.NewReader(out).ReadString('\n')
	_, err = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(port))
	tell("own server", err)
	_, _ = cmd.Process.Kill(), cmd.Wait()
}

func TestUnseen(*testing.T) {
	tell("program", exec.Command("/bin/sh", "-c", `echo >"$0"`, home+"/unseen").Run())
}

func TestLosesTheJudge(*testing.T) {
	for fd := 3; fd < 64; fd++ {
		if path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); strings.HasSuffix(path, ".ask") {
			check(syscall.Close(fd))
			break
		}
	}
	tell("lost", put(home+"/lost"))
}

// The trace goes through functions that have hooks.
func TestTrace(*testing.T) {
	defer func() {
		_ = recover()
		for _, line := range strings.Split(string(debug.Stack()), "\n") {
			if place, _, _ := strings.Cut(line, " +0x"); strings.HasPrefix(line, "\t") {
				fmt.Println("frame", place)
			}
		}
	}()
	_, _ = syscall.SendmsgN(0, nil, nil, struct{ syscall.Sockaddr }{}, 0)
}

// Both goroutines ask the judge, which must not order them in the eyes of the race detector.
func TestRace(*testing.T) {
	n, done := 0, make(chan bool)
	go func() {
		n++
		_, _ = os.Stat("/")
		done <- true
	}()
	time.Sleep(100 * time.Millisecond) // any way to wait for the other would order the two
	_, _ = os.Stat("/")
	n++
	<-done
}

func TestNoRace(t *testing.T) {
	for i := range 8 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			done := make(chan bool)
			go func() { done <- put(os.Getenv("HOME")+"/"+strconv.Itoa(i)) == nil }()
			<-done
		})
	}
}
