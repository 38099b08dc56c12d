package logfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	lookEvery = 25 * time.Millisecond
	// maxMarks covers the lines of a tail, even if some were written in pieces.
	maxMarks = 4 * tailLines
)

// Source is a log with the name that its lines get.
type Source struct {
	Name string
	File File
}

// A Timeline merges logs. Processes write directly to the log files, so their lines have no timestamps. The Timeline
// therefore polls the files, and records the size and modification time of each. A nil Timeline is empty.
type Timeline struct {
	sources       []Source
	stop, stopped chan struct{}

	mu sync.Mutex
	// marks holds the latest marks of each source, oldest first.
	marks [][]mark
	// starts holds, for each source, the offset before which Tail shows nothing.
	starts []int64
}

// A mark records that a log had been written up to the offset end by the time at.
type mark struct {
	end int64
	at  time.Time
}

// NewTimeline starts to follow logs, until Close.
func NewTimeline(sources []Source) *Timeline {
	t := &Timeline{
		sources: sources, marks: make([][]mark, len(sources)), stop: make(chan struct{}), stopped: make(chan struct{}),
		starts: make([]int64, len(sources)),
	}
	go func() {
		defer close(t.stopped)
		for {
			t.look()
			select {
			case <-t.stop:
				return
			case <-time.After(lookEvery):
			}
		}
	}()
	return t
}

// Close stops following the logs. It does not close them.
func (t *Timeline) Close() {
	if t != nil {
		close(t.stop)
		<-t.stopped
	}
}

// DropEarlierBoots makes Tail leave out what each log got before its latest boot so far. No app may be booting.
func (t *Timeline) DropEarlierBoots() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, source := range t.sources {
		t.starts[i] = source.File.boots.latest
	}
}

func (t *Timeline) look() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, source := range t.sources {
		info, err := source.File.Stat()
		marks := t.marks[i]
		if err != nil || len(marks) > 0 && marks[len(marks)-1].end == info.Size() {
			continue
		}
		// A shell's >/dev/stdout truncates the file.
		marks = slices.DeleteFunc(marks, func(m mark) bool { return m.end >= info.Size() })
		t.marks[i] = append(marks[max(0, len(marks)+1-maxMarks):], mark{info.Size(), info.ModTime()})
	}
}

type line struct {
	at         time.Time
	name, text string
}

// Tail returns the last lines of each log in the order in which they were written, each after its log's name.
func (t *Timeline) Tail() string {
	if t == nil {
		return ""
	}
	t.look()
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []line
	width := 0
	for i, source := range t.sources {
		if own := source.lastLines(t.starts[i], t.marks[i]); len(own) > 0 {
			lines, width = append(lines, own...), max(width, utf8.RuneCountInString(source.Name))
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.at.Compare(b.at) })
	var b strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&b, "%-*s | %s\n", width, l.name, l.text)
	}
	if slices.ContainsFunc(t.sources, func(s Source) bool { return s.File.DiskFull() }) {
		b.WriteString("(the disk that holds the root is full)")
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (s Source) lastLines(start int64, marks []mark) (lines []line) {
	if len(marks) == 0 {
		return nil
	}
	end := marks[len(marks)-1].end
	if start > end { // the file was truncated
		start = 0
	}
	offset := max(start, end-tailBytes)
	isCut := offset > start
	text := make([]byte, end-offset)
	n, _ := s.File.ReadAt(text, offset)
	for one := range bytes.Lines(text[:n]) {
		masked := s.File.Masked(offset, offset+int64(len(one)))
		for offset += int64(len(one)); marks[0].end < offset; {
			marks = marks[1:]
		}
		valid := strings.ToValidUTF8(strings.TrimRight(masked, "\r\n"), string(utf8.RuneError))
		lines = append(lines, line{marks[0].at, s.Name, valid})
	}
	if isCut && len(lines) > 1 {
		lines = lines[1:]
	}
	return lines[max(0, len(lines)-tailLines):]
}
