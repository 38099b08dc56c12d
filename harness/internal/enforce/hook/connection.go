package hook

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// A connection leads to the asker of one process.
type connection struct {
	*server
	in  *bufio.Reader
	out io.Writer

	// These fields come from the asker's hello.
	pid, parent int
	exe         string
	args        []string
	// requested holds the address to which each descriptor was to be bound.
	requested map[int]netip.AddrPort
}

// A call is one question, whose asker waits for the answer.
type call struct {
	*connection
	judge.Call
	question message
	// changes are to be made to a permitted call.
	changes url.Values

	replies map[string]message // to each value of who
	// late delivers the reply to a who that was not answered in time.
	late <-chan string
}

// converse answers questions until the process ends. If it returns before that, the asker refuses all further calls.
func (s *server) converse(stream io.ReadWriteCloser) {
	defer stream.Close()
	conn := &connection{server: s, in: bufio.NewReader(stream), out: stream, requested: map[int]netip.AddrPort{}}
	for {
		line, err := conn.in.ReadString('\n')
		if err != nil {
			return
		}
		answer, err := conn.answer(line)
		if err != nil {
			err = fmt.Errorf("the judge of guard level hook cannot answer %.200q: %w", line, err)
			s.misunderstood.CompareAndSwap(nil, &err)
			answer = answerFor(syscall.EACCES)
		}
		if _, err := io.WriteString(stream, answer+"\n"); err != nil {
			return
		}
	}
}

func (conn *connection) answer(line string) (_ string, err error) {
	c := &call{connection: conn}
	if c.question, err = parseMessage(line); err != nil {
		return "", err
	}
	c.Call = conn.tree.NewCall(c)
	defer func() {
		c.Done()
		if c.late != nil {
			<-c.late
		}
	}()
	var refusal syscall.Errno
	switch op := c.question.Get("op"); op {
	case "hello":
		return c.hello(), nil
	case "file":
		refusal, err = c.file()
	case "exec":
		refusal, err = c.exec()
	case "started":
		c.started()
	case "signal":
		refusal, err = c.signal()
	case "bind", "listen", "bound", "connect":
		refusal, err = c.socket(op)
	case "lookup":
		refusal = c.lookup()
	default:
		err = errors.New("there is no such op")
	}
	return cmp.Or(answerFor(refusal), c.changes.Encode()), err
}

func (c *call) hello() string {
	q := c.question
	c.pid, c.parent, c.exe, c.args = q.number("pid"), q.number("parent"), fspath.Resolve(q.Get("exe")), q.Values["arg"]
	c.Lock()
	c.family.askers[c.pid] = true
	return c.greet(url.Values{"permit": c.permits()}).Encode()
}

// A message is one line of the protocol.
type message struct{ url.Values }

// parseMessage does not use url.ParseQuery, which refuses a semicolon and limits the length of a list.
func parseMessage(line string) (message, error) {
	m := message{url.Values{}}
	for field := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "&") {
		key, escaped, _ := strings.Cut(field, "=")
		value, err := url.QueryUnescape(escaped)
		if err != nil {
			return m, err
		}
		m.Add(key, value)
	}
	return m, nil
}

func (m message) isSet(key string) bool { return m.Get(key) == "1" }

// number returns -1 if the key is missing.
func (m message) number(key string) int {
	n, err := strconv.Atoi(m.Get(key))
	if err != nil {
		return -1
	}
	return n
}

// openFlags reads the arguments of a call that opens a file. Only Windows sends access and disposition.
func (m message) openFlags() (judge.OpenFlags, error) {
	flags, flagsErr := strconv.ParseUint(m.Get("flags"), 10, 32)
	access, accessErr := strconv.ParseUint(cmp.Or(m.Get("access"), "0"), 10, 32)
	disposition, dispositionErr := strconv.ParseUint(cmp.Or(m.Get("disposition"), "0"), 10, 32)
	return judge.OpenFlags{Flags: uint32(flags), Access: uint32(access), Disposition: uint32(disposition)},
		errors.Join(flagsErr, accessErr, dispositionErr)
}

var errorNames = map[syscall.Errno]string{
	syscall.EPERM: "EPERM", syscall.ENOENT: "ENOENT", syscall.EEXIST: "EEXIST", syscall.EXDEV: "EXDEV",
	syscall.EISDIR: "EISDIR", syscall.ENOTDIR: "ENOTDIR", syscall.ELOOP: "ELOOP", syscall.EROFS: "EROFS",
	syscall.ENAMETOOLONG: "ENAMETOOLONG", syscall.EINVAL: "EINVAL", syscall.ECONNREFUSED: "ECONNREFUSED",
	syscall.EADDRINUSE: "EADDRINUSE", syscall.ENETUNREACH: "ENETUNREACH",
}

// answerFor spells the answer to a call that must fail with refusal, or that may go on for 0.
func answerFor(refusal syscall.Errno) string {
	if refusal == 0 {
		return ""
	}
	return "error=" + cmp.Or(errorNames[refusal], "EACCES") + "&errno=" + strconv.Itoa(int(refusal))
}

// The rest of this file implements judge.Caller.

// replyPatience is how long the tree's lock is held for an asker's reply. A signal may have stopped the asker, and
// the process that would continue it may be waiting for that lock.
const replyPatience = 10 * time.Second

// who asks the asker to describe the caller, or all goroutines. The result is empty if the asker does not reply.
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

// goroutines returns nil unless the asker is a Go program.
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

// Dying implements [judge.Caller]. A question is complete even if its process has ended since.
func (c *call) Dying() bool { return false }
