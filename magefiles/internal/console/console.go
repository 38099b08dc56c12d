// Package console shows runs to people and to CI: progress, violations, GitHub
// annotations and the SCRATCH_REPORT file.
//
// Of this repository it imports harness, harness/guard, magefiles/project, magefiles/internal/suggest and internal.
package console

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/term"
)

// Console writes whole lines of printable text. A failed write is dropped: a
// run must still clean up when its output is closed.
type Console struct {
	out               io.Writer
	colour, canRedraw bool
}

// New returns a console that uses colour if out is a terminal and colour is not switched off.
func New(out io.Writer) *Console {
	_, isTerminal := terminalWidth(out)
	canRedraw := isTerminal && os.Getenv("TERM") != "dumb"
	return &Console{out: out, canRedraw: canRedraw, colour: canRedraw && os.Getenv("NO_COLOR") == ""}
}

// terminalWidth returns 0 for a terminal that has no size.
// It avoids File.Fd, which would make a shared descriptor blocking.
func terminalWidth(out io.Writer) (width int, isTerminal bool) {
	f, ok := out.(*os.File)
	if !ok {
		return 0, false
	}
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a closed file is no terminal
			isTerminal = term.IsTerminal(int(fd))
			width, _, _ = term.GetSize(int(fd))
		})
	}
	return width, isTerminal
}

type style string

const (
	unstyled style = ""
	bold     style = "1"
	red      style = "31"
	green    style = "32"
	yellow   style = "33"
	dim      style = "2"
)

// A message is lines that reach the output together.
type message struct {
	c *Console
	b strings.Builder
}

func (c *Console) message() *message { return &message{c: c} }

func (m *message) add(s style, format string, args ...any) {
	line := Printable(fmt.Sprintf(format, args...))
	if m.c.colour && s != unstyled {
		line = "\x1b[" + string(s) + "m" + line + "\x1b[0m"
	}
	m.b.WriteString(line + "\n")
}

// addLines adds text that may span lines, with all but the first indented.
func (m *message) addLines(s style, first, others, text string) {
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		m.add(s, "%s%s", first, line)
		first = others
	}
}

func (m *message) send() { _, _ = m.c.Write([]byte(m.b.String())) }

// Printf writes one line.
func (c *Console) Printf(format string, args ...any) {
	m := c.message()
	m.add(unstyled, format, args...)
	m.send()
}

// Text writes text that may span lines.
func (c *Console) Text(text string) {
	m := c.message()
	m.addLines(unstyled, "", "", text)
	m.send()
}

// Table writes rows with their columns aligned.
func (c *Console) Table(rows [][]string) {
	m := c.message()
	m.addTable("", rows)
	m.send()
}

func (m *message) addTable(indent string, rows [][]string) {
	width := func(cell string) int { return utf8.RuneCountInString(Printable(cell)) }
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-width(cell)+2))
		}
		m.add(unstyled, "%s%s", indent, strings.TrimRight(line.String(), " "))
	}
}

// maxWait is how long, in total, the writes to one output may block after [LimitWaiting].
const maxWait = time.Second

var (
	// writing keeps the messages of parallel targets apart, however long they are. It also guards the two maps.
	writing sync.Mutex
	waited  = map[io.Writer]time.Duration{}
	// statusLines holds the text that stands, without a line end, below the last message on a terminal.
	statusLines = map[io.Writer]string{}

	limited = make(chan struct{})
	limit   = sync.OnceFunc(func() { close(limited) })
)

// LimitWaiting makes every console give up on an output that blocks, such as a pipe that nobody reads.
// Call it when the process has been told to stop. Until then, a slow reader such as a pager loses nothing.
func LimitWaiting() { limit() }

// eraseLine moves the cursor to the start of its line, and clears the line.
const eraseLine = "\r\x1b[K"

// setStatus replaces the status line of a terminal. An empty text removes it.
func (c *Console) setStatus(text string) {
	if !c.canRedraw {
		return
	}
	width, _ := terminalWidth(c.out)
	runes := []rune(Printable(text))
	text = string(runes[:min(len(runes), cmp.Or(width, 80)-1)]) // a line that wraps could not be erased
	writing.Lock()
	defer writing.Unlock()
	if statusLines[c.out] != text {
		statusLines[c.out] = text
		_ = c.write([]byte(eraseLine + text))
	}
}

// Write writes data unchanged, above the status line if there is one.
func (c *Console) Write(data []byte) (int, error) {
	writing.Lock()
	defer writing.Unlock()
	var erase string
	status := statusLines[c.out]
	if status != "" {
		erase = eraseLine
	}
	if err := c.write(slices.Concat([]byte(erase), data, []byte(status))); err != nil {
		return 0, err
	}
	return len(data), nil
}

// write may go on reading data after it has returned. The caller holds writing.
func (c *Console) write(data []byte) error {
	if waited[c.out] >= maxWait {
		return os.ErrDeadlineExceeded
	}
	// A write to an inherited descriptor cannot be cancelled, so it runs in a goroutine that can be left behind.
	done := make(chan error, 1)
	go func() {
		_, err := c.out.Write(data)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-limited:
		start := time.Now()
		select {
		case err = <-done:
		case <-time.After(maxWait - waited[c.out]):
			err = os.ErrDeadlineExceeded
		}
		waited[c.out] += time.Since(start)
	}
	return err
}

// longestLine bounds what is held back while an app writes no newline.
const longestLine = 64 << 10

// Log returns a writer that shows an app's output line by line, under its name.
// Close shows what is left of the last line.
func (c *Console) Log(app string) io.WriteCloser { return &appLog{c: c, app: app} }

type appLog struct {
	c   *Console
	app string

	mu      sync.Mutex
	partial []byte
}

func (l *appLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.c.message()
	for line := range bytes.Lines(p) {
		l.partial = append(l.partial, line...)
		if line[len(line)-1] == '\n' || len(l.partial) >= longestLine {
			l.flush(m)
		}
	}
	m.send()
	return len(p), nil
}

func (l *appLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.partial) > 0 {
		m := l.c.message()
		l.flush(m)
		m.send()
	}
	return nil
}

func (l *appLog) flush(m *message) {
	m.add(unstyled, "%s | %s", l.app, cleanLogLine(string(l.partial)))
	l.partial = l.partial[:0]
}

// cleanLogLine drops the colours and line end of a log line and widens its tabs, which
// are too common to be shown as escapes.
func cleanLogLine(line string) string {
	var b strings.Builder
	for line = strings.TrimRight(line, "\r\n"); ; {
		before, after, found := strings.Cut(line, "\x1b[")
		b.WriteString(before)
		if !found {
			return strings.ReplaceAll(b.String(), "\t", "    ")
		}
		if rest, ok := strings.CutPrefix(strings.TrimLeft(after, "0123456789;"), "m"); ok {
			line = rest
		} else {
			b.WriteString("\x1b[")
			line = after
		}
	}
}

// Printable escapes control characters, and text that GitHub's runner would take for a command.
func Printable(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	s = strings.ReplaceAll(b.String(), "##[", `##\x5b`)
	if strings.HasPrefix(strings.TrimSpace(s), "::") {
		s = strings.Replace(s, ":", `\x3a`, 1)
	}
	return s
}

// Count gives "1 path" or "2 paths".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Span formats a duration, with less precision the longer it is.
func Span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}
