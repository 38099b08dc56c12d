package hook

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// A connection leads to the asker of one process.
type connection struct {
	*server
	in  *bufio.Reader
	out io.Writer

	// These are from its hello.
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
