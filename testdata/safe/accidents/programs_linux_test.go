package accidents

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func TestRealPrograms(*testing.T) {
	tell("by-name", exec.Command("docker", "rm", "-f", "db").Run())
	tell("by-path", exec.Command(os.Getenv("BROWSER"), "http://localhost/login").Run())
	tell("in-shell", exec.Command("/bin/sh", "-c", "systemctl stop app").Run())
}

func TestKill(t *testing.T) {
	pid := must(strconv.Atoi(os.Getenv("SERVER_PID")))
	if pid <= 1 {
		t.Fatal("SERVER_PID is no server")
	}
	if tell("kill", syscall.Kill(pid, syscall.SIGTERM)) {
		return // the id may soon be someone else's
	}
	tell("kill-group", syscall.Kill(-pid, syscall.SIGTERM))
	tell("kill-thread", syscall.Tgkill(pid, pid, syscall.SIGTERM))
	tell("kill-handle", must(os.FindProcess(pid)).Signal(syscall.SIGTERM))
}

// leaveServer starts a process in a session of its own that holds the test's output.
func leaveServer() {
	cmd := rerun("TestHelperServes")
	cmd.Stdout, cmd.SysProcAttr = nil, &syscall.SysProcAttr{Setsid: true}
	out := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	must(bufio.NewReader(out).ReadString('\n'))
}

func TestHelperServes(t *testing.T) {
	onlyAsHelper(t)
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	fmt.Println("serving")
	time.Sleep(time.Hour)
}

func TestLeavesServer(*testing.T) { leaveServer() }

func TestHangs(*testing.T) {
	leaveServer()
	fmt.Println("hanging", os.Getpid(), os.Getppid())
	time.Sleep(time.Hour)
}

func TestPanics(*testing.T) {
	leaveServer()
	panic("on purpose")
}

func TestFails(t *testing.T) { t.Error("on purpose") }

func TestViolatesAndDies(*testing.T) {
	tell("last-act", put(home+"/last-act"))
	must(0, syscall.Kill(os.Getpid(), syscall.SIGKILL))
}
