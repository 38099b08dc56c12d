package proc

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatOfAProcessWithAnOddName(t *testing.T) {
	c := startChild(t, "rename")
	info, ok := Stat(c.pid)
	require.True(t, ok)
	self, _ := Stat(os.Getpid())
	assert.GreaterOrEqual(t, info.Started, self.Started)
	assert.NotZero(t, self.Started)
	want := Info{PID: c.pid, Parent: os.Getpid(), Group: syscall.Getpgrp(), Name: oddName, Started: info.Started}
	want.Image, want.HasTerminal = info.Image, self.HasTerminal
	assert.NotZero(t, info.Image)
	assert.Equal(t, want, info)
	assert.Contains(t, All(), want)
	assert.False(t, Exiting(c.pid))
}

func TestAProcessRunsThenIsAZombieThenIsGone(t *testing.T) {
	c := startChild(t, "wait")
	assert.False(t, Exiting(c.pid))

	c.input.Close()
	c.waitForZombie(t)
	info, ok := Stat(c.pid)
	assert.True(t, ok && info.Zombie)
	assert.True(t, Exiting(c.pid))

	require.NoError(t, c.Wait())
	_, ok = Stat(c.pid)
	assert.False(t, ok)
	assert.True(t, Exiting(c.pid))
	assert.Equal(t, []string{""}, Args(c.pid))
	assert.Empty(t, Mappings(c.pid))
}

func TestAStoppedProcessIsExitingOnlyOnceItIsKilled(t *testing.T) {
	c := startChild(t, "wait")
	require.NoError(t, c.Process.Signal(syscall.SIGSTOP))
	c.waitForState(t, "T")
	assert.False(t, Exiting(c.pid))
	require.NoError(t, c.Process.Kill())
	assert.True(t, Exiting(c.pid))
}

func TestAProcessOutlivesItsMainThread(t *testing.T) {
	c := startChild(t, "exit-main-thread")
	defer func() { _ = c.Process.Kill() }()
	c.waitForState(t, "Z")
	info, ok := Stat(c.pid)
	assert.True(t, ok && !info.Zombie)
	assert.False(t, Exiting(c.pid))
}

func TestArgsAndThreads(t *testing.T) {
	c := startChild(t, "wait", "a b", "", "c")
	assert.Equal(t, c.Args, Args(c.pid))
	threads, err := Numbers(Path(c.pid, "task"))
	require.NoError(t, err)
	require.Greater(t, len(threads), 1)
	for _, tid := range threads {
		assert.Equal(t, c.pid, Leader(tid))
	}
	assert.Equal(t, c.line, Field(c.pid, "status", "Pid"))
	assert.Empty(t, Field(c.pid, "status", "id"), "only a whole name matches")
}

func TestDescendantsListsParentsFirst(t *testing.T) {
	c := startChild(t, "parent parent wait")
	last, err := strconv.Atoi(c.line)
	require.NoError(t, err)
	info, _ := Stat(last)
	assert.Equal(t, []int{info.Parent, last}, Descendants(c.pid))
	assert.Empty(t, Descendants(last))
	assert.True(t, slices.Contains(Descendants(os.Getpid()), last))
}

func TestEndKillsOnlyTheProcessesWithTheTag(t *testing.T) {
	root, other := NewTag(), NewTag()
	tagged := func(tag Tag) child {
		c := startChild(t, fmt.Sprint("tag ", tag))
		require.Equal(t, fmt.Sprint(tag), c.line)
		return c
	}
	children := []child{tagged(root.Tree(1)), tagged(root.Tree(2)), tagged(other.Tree(1)), startChild(t, "wait")}
	end := func(tag Tag, wantCount int, wantEnded ...bool) {
		count, err := tag.End()
		require.NoError(t, err)
		assert.Equal(t, wantCount, count)
		for i, c := range children {
			assert.Equal(t, wantEnded[i], Exiting(c.pid), "child %d", i)
		}
	}
	end(root.Tree(3), 0, false, false, false, false)
	end(root.Tree(1), 1, true, false, false, false)
	end(root, 1, true, true, false, false) // the first child is a zombie by now, and is not counted again
}

func TestOnlyAValidTagCoversAnything(t *testing.T) {
	const unlimited = ^Tag(0)
	for _, tag := range []Tag{0, 1024, unlimited} {
		assert.False(t, tag.covers(tag), tag)
	}
	root := NewTag()
	assert.True(t, root.covers(root.Tree(treeMask)))
	assert.False(t, root.Tree(1).covers(root))
}
