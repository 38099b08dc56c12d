package proc

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// childVariable makes a copy of the test binary act as a child. Its value says what the child does.
const childVariable = "PROC_TEST_CHILD"

// oddName would confuse a parser of the stat file that splits at spaces or at the first parenthesis.
const oddName = "a) Z 1 (b"

func init() {
	if os.Getenv(childVariable) != "" {
		runtime.LockOSThread() // keeps TestMain on the main thread
	}
}

func TestMain(m *testing.M) {
	words := strings.Fields(os.Getenv(childVariable))
	if len(words) == 0 {
		os.Exit(m.Run())
	}
	runChild(words[0], words[1:])
}

// runChild prints one line when it is ready, and exits when its input is closed.
func runChild(action string, args []string) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	switch action {
	case "wait":
		fmt.Println(os.Getpid())
	case "rename":
		check(unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData(oddName+"\x00"))), 0, 0, 0))
		fmt.Println()
	case "tag":
		var tag Tag
		_, err := fmt.Sscan(args[0], &tag)
		check(err)
		tag.ApplyToSelf()
		fmt.Println(OwnTag())
	case "parent":
		cmd := childCommand(strings.Join(args, " "))
		cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
		check(cmd.Run())
		os.Exit(0)
	case "listen":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(err)
		defer listener.Close()
		fmt.Println(listener.Addr())
	case "exit-main-thread":
		fmt.Println()
		_, _, _ = unix.Syscall(unix.SYS_EXIT, 0, 0, 0)
	}
	select {}
}

func childCommand(action string) *exec.Cmd {
	self, _ := os.Executable() // Start reports an empty path
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+action), os.Stderr
	return cmd
}

type child struct {
	*exec.Cmd
	pid   int
	line  string // the first line of its output
	input io.Closer
}

func startChild(t *testing.T, action string, args ...string) child {
	cmd := childCommand(action)
	cmd.Args = append(cmd.Args, args...)
	return start(t, cmd)
}

// start returns once the command has printed a line. The command must exit when its input is closed.
func start(t *testing.T, cmd *exec.Cmd) child {
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait() // some tests kill it, or have waited already
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	return child{cmd, cmd.Process.Pid, strings.TrimSpace(line), input}
}

// waitForZombie returns once the child has exited, and leaves it in the process table.
func (c child) waitForZombie(t *testing.T) {
	var err error = unix.EINTR
	for err == unix.EINTR {
		err = unix.Waitid(unix.P_PID, c.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	}
	require.NoError(t, err)
}

func (c child) waitForState(t *testing.T, state string) {
	reached := func() bool { return strings.HasPrefix(Field(c.pid, "status", "State"), state) }
	require.Eventually(t, reached, time.Minute, time.Millisecond)
}
