package gostack

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

func endsWith(stack, outer []Frame) bool {
	samePlace := func(a, b Frame) bool { return a.Func == b.Func && a.File == b.File && a.Line == b.Line }
	return len(stack) >= len(outer) && slices.EqualFunc(stack[len(stack)-len(outer):], outer, samePlace)
}

func (c child) assertBlocked(t *testing.T, b *Binary) (sp uint64) {
	t.Helper()
	require.NotNil(t, b)
	frames, sp := b.Blocked(c.Thread)
	assert.True(t, endsWith(frames, c.Reader), "got %v\nwant it to end with %v", frames, c.Reader)
	assert.True(t, slices.ContainsFunc(frames, func(f Frame) bool { return f.Func == "os.(*File).Read" }), frames)
	return sp
}

// waitForStarter retries because the starting goroutine may not have blocked yet.
func (c child) waitForStarter(t *testing.T, b *Binary) {
	t.Helper()
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(b.Stacks(), func(stack []Frame) bool { return endsWith(stack, c.Starter) })
	}, 20*time.Second, time.Millisecond, "no goroutine has the stack %v", c.Starter)
}

func TestBlockedAgreesWithTheRuntime(t *testing.T) {
	c := startChild(t, testBinary(t))
	require.True(t, strings.HasSuffix(c.Reader[1].Func, ".inlined"), c.Reader)
	c.assertBlocked(t, Cache{}.Of(c.Thread))
}

func TestAncestryLeadsToTheMainGoroutine(t *testing.T) { assertAncestry(t, testBinary(t)) }

func assertAncestry(t *testing.T, program string) {
	c := startChild(t, program)
	b := Cache{}.Of(c.Thread)
	sp := c.assertBlocked(t, b)
	c.waitForStarter(t, b)

	stacks := b.Ancestry(sp)
	require.GreaterOrEqual(t, len(stacks), 4)
	goStatement := c.Starter[0]
	goStatement.Line--
	assert.Equal(t, []Frame{goStatement}, stacks[0])
	assert.True(t, endsWith(stacks[1], c.Starter), stacks[1])
	assert.True(t, strings.HasSuffix(stacks[2][0].Func, ".TestMain"), stacks[2])
	assert.Empty(t, b.Ancestry(1), "no stack holds this address")
}

func TestProcessesOfOneFileShareABinary(t *testing.T) {
	first, second, cache := startChild(t, testBinary(t)), startChild(t, testBinary(t)), Cache{}
	first.assertBlocked(t, cache.Of(first.Thread))
	first.stop()
	assert.Nil(t, cache.Of(first.Thread))
	second.assertBlocked(t, cache.Of(second.Thread))
	assert.Len(t, cache, 1)
}

func TestAProcessThatExitsDoesNotSpoilTheCache(t *testing.T) {
	first, second, cache := startChild(t, testBinary(t)), startChild(t, testBinary(t)), Cache{}
	b := cache.Of(first.Thread)
	require.NotNil(t, b)
	first.stop()
	frames, _ := b.Blocked(first.Thread)
	assert.Empty(t, frames)
	assert.Empty(t, b.Stacks())

	b = cache.Of(second.Thread)
	second.assertBlocked(t, b)
	second.waitForStarter(t, b)
}

func TestAnyAddressCanBeUnwound(t *testing.T) {
	c := startChild(t, testBinary(t))
	b := Cache{}.Of(c.Thread)
	sp := c.assertBlocked(t, b)
	text, end := b.module[modText], b.module[modTextEnd]
	for _, pc := range []uint64{0, text - 1, end, ^uint64(0)} {
		assert.Empty(t, b.unwind(sp, pc, false), pc)
	}
	// The stack does not belong to these addresses, so the callers are wrong, but the first frame is a real one.
	for pc := text; pc < end; pc += (end - text) / 200 {
		if frames := b.unwind(sp, pc, false); len(frames) > 0 {
			assert.NotEmpty(t, frames[0].Func, pc)
		}
	}
}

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
