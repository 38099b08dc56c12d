// Package console shows runs to people and to CI: progress, violations, GitHub
// annotations and the SCRATCH_REPORT file.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Console writes whole lines of printable text. A failed write is dropped: a
// run must still clean up when its output is closed.
type Console struct {
	out    io.Writer
	colour bool
}

// New returns a console that uses colour if out is a terminal and colour is not switched off.
func New(out io.Writer) *Console {
	f, ok := out.(*os.File)
	return &Console{out: out, colour: ok && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && isTerminal(f)}
}

// isTerminal avoids File.Fd, which would make a shared descriptor blocking.
func isTerminal(f *os.File) (is bool) {
	raw, err := f.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { is = term.IsTerminal(int(fd)) }) == nil && is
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
