package hook

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
)

// This file makes a call a judge.Caller.

// replyPatience is how long the tree's lock is held for an asker's reply. A signal may have stopped the asker, and
// the process that would continue it may be waiting for that lock.
const replyPatience = 10 * time.Second

// who asks the asker for its caller, or for all. The reply is empty if there is none.
func (c *call) who(scope string) message {
	if reply, known := c.replies[scope]; known || c.late != nil {
		return reply
	}
	lines := make(chan string, 1)
	go func() {
		var line string
		if _, err := io.WriteString(c.out, "who="+scope+"\n"); err == nil {
			line, _ = c.in.ReadString('\n') // the process may have ended
		}
		lines <- line
	}()
	select {
	case line := <-lines:
		reply, _ := parseMessage(line) // it only names the test
		if c.replies == nil {
			c.replies = map[string]message{}
		}
		c.replies[scope] = reply
		return reply
	case <-time.After(replyPatience):
		c.late = lines
		return message{}
	}
}

// goroutines is empty unless the asker is in Go.
func (c *call) goroutines(scope string) []gostack.Goroutine {
	if !c.who("caller").Has("stack") {
		return nil
	}
	return gostack.ParseTraceback(c.who(scope).Get("stack"))
}

func (c *call) frames() []gostack.Frame {
	if own := c.goroutines("caller"); len(own) > 0 {
		return own[0].Frames
	}
	return nil
}

// Site implements [judge.Caller].
func (c *call) Site() blame.Site {
	launch := c.launch()
	if frames := c.frames(); frames != nil {
		return c.goSite(frames).Within(launch.origin)
	}
	reply := c.who("caller")
	s := blame.Site{Test: reply.Get("test"), File: reply.Get("file"), Line: max(0, reply.number("line"))}
	s.Case = reply.Get("case")
	if launch.origin.Test != "" && (s.Test == "" || launch.rule != guard.FromTests) {
		return launch.origin
	}
	return s
}

func (c *call) goSite(frames []gostack.Frame) blame.Site {
	lineage := sync.OnceValue(func() []gostack.Goroutine { return gostack.Lineage(c.goroutines("all")) })
	ancestry := func() (stacks [][]gostack.Frame) {
		for _, g := range lineage() {
			stacks = append(stacks, g.Frames, g.CreatedBy)
		}
		return stacks[min(1, len(stacks)):]
	}
	testName := func(index int, _ []gostack.Frame) string {
		for _, entry := range c.who("all").Values["subtest"] {
			id, name, _ := strings.Cut(entry, " ")
			if index/2 < len(lineage()) && id == strconv.Itoa(lineage()[index/2].ID) {
				return name
			}
		}
		return ""
	}
	return c.goTests.Site(frames, ancestry, testName)
}

// Fill implements [judge.Caller].
func (c *call) Fill(v *guard.Violation) {
	v.PID = c.pid
	isGoTest := c.policy.Suite == "" && c.parent == os.Getpid()
	if !isGoTest && (v.Op != guard.Exec || c.exe != c.policy.Self) {
		v.Process = filepath.Base(c.exe)
	}
	s := c.Site()
	v.Test, v.Case, v.File, v.Line = s.Test, s.Case, s.File, s.Line
	if s.Test == "" {
		var stacks [][]gostack.Frame
		for _, g := range c.goroutines("all") {
			stacks = append(stacks, g.Frames)
		}
		v.Running = blame.RunningTests(stacks)
	}
}

// InGoFunction implements [judge.Caller].
func (c *call) InGoFunction(name string) bool {
	return slices.ContainsFunc(c.frames(), func(f gostack.Frame) bool { return f.Func == name })
}

// InGoPackages implements [judge.Caller].
func (c *call) InGoPackages(prefix string) bool {
	return slices.ContainsFunc(c.frames(), func(f gostack.Frame) bool { return strings.HasPrefix(f.Func, prefix) })
}

// Executable implements [judge.Caller].
func (c *call) Executable() string { return c.exe }

// Args implements [judge.Caller].
func (c *call) Args() []string { return c.args }

// Dying implements [judge.Caller]. A question is whole even if its process has ended since.
func (c *call) Dying() bool { return false }
