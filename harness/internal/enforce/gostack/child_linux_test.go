package gostack

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// childVariable makes a copy of the test binary act as the process whose stacks are read.
const childVariable = "GOSTACK_TEST_CHILD"

// report is what the child says of itself. Its frames come from the runtime, so they are the right answer.
type report struct {
	Thread int
	// Reader is the stack of the goroutine that waits in read, and Starter that of the goroutine that started it.
	Reader, Starter []Frame
}

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	go startReader()
	select {}
}

// callers returns the stack of its caller.
func callers() (frames []Frame) {
	pcs := make([]uintptr, 64)
	for all, more := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)]), true; more; {
		var f runtime.Frame
		f, more = all.Next()
		frames = append(frames, Frame{Func: f.Function, File: f.File, Line: f.Line})
	}
	return frames
}

// Each call of callers below is on the line of the call that blocks, so that both have the same position.

func startReader() {
	starter := make(chan []Frame)
	go func() { inlined(<-starter) }()
	sendAndBlock(starter, callers())
}

//go:noinline
func sendAndBlock(to chan<- []Frame, frames []Frame) {
	to <- frames
	select {}
}

func inlined(starter []Frame) { notInlined(starter) }

//go:noinline
func notInlined(starter []Frame) { reportAndRead(report{Reader: callers(), Starter: starter}) }

//go:noinline
func reportAndRead(r report) {
	runtime.LockOSThread()
	r.Thread = syscall.Gettid()
	if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
		panic(err)
	}
	_, _ = os.Stdin.Read(make([]byte, 1))
	os.Exit(0)
}

type child struct {
	report
	cmd   *exec.Cmd
	input io.Closer
}

func testBinary(t *testing.T) string {
	self, err := os.Executable()
	require.NoError(t, err)
	return self
}

// startChild runs a copy of the test binary, and returns once its thread waits in read.
func startChild(t *testing.T, program string) child {
	c := child{cmd: exec.Command(program)}
	c.cmd.Env, c.cmd.Stderr = append(os.Environ(), childVariable+"=1"), os.Stderr
	output, err := c.cmd.StdoutPipe()
	require.NoError(t, err)
	c.input, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, c.cmd.Start())
	t.Cleanup(c.stop)
	require.NoError(t, json.NewDecoder(output).Decode(&c.report))
	require.Eventually(t, func() bool {
		call, _ := os.ReadFile(proc.Path(c.Thread, "syscall"))
		return strings.HasPrefix(string(call), strconv.Itoa(syscall.SYS_READ)+" 0x0 ")
	}, time.Minute, time.Millisecond)
	return c
}

func (c child) stop() {
	c.input.Close()
	_ = c.cmd.Wait() // fails the second time
}
