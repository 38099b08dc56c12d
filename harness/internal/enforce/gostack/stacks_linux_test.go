package gostack

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestAncestryLeadsToTheMainGoroutine(t *testing.T) {
	c := startChild(t, testBinary(t))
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
