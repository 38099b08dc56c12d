package console

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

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
