package gostack

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATracebackLeadsFromAGoroutineToThoseThatStartedIt(t *testing.T) {
	texts := make(chan string)
	_, file, line, _ := runtime.Caller(0)
	go func() {
		stacks := make([]byte, 1<<20)
		texts <- string(stacks[:runtime.Stack(stacks, true)])
	}()
	lineage := Lineage(ParseTraceback(<-texts))
	require.Greater(t, len(lineage), 2)
	const test = "github.com/scratchkit/scratchkit/harness/internal/enforce/gostack." +
		"TestATracebackLeadsFromAGoroutineToThoseThatStartedIt"
	assert.Equal(t, []Frame{{Func: test + ".func1", File: file, Line: line + 3}}, lineage[0].Frames)
	assert.Equal(t, []Frame{{Func: test, File: file, Line: line + 1}}, lineage[0].CreatedBy)
	assert.Equal(t, "testing.(*T).Run", lineage[1].CreatedBy[0].Func)
}

func TestATracebackShowsAnInitializerAndAWindowsPath(t *testing.T) {
	all := ParseTraceback("goroutine 1 [running, locked to thread]:\nexample.com/app.init.0()\n" +
		"\tC:/My Code/app/a_test.go:12 +0x1d\n")
	require.Len(t, all, 1)
	assert.Equal(t, []Frame{
		{Func: "example.com/app.init.0", File: "C:/My Code/app/a_test.go", Line: 12}, {Func: "runtime.doInit"},
	}, all[0].Frames)
}
