// Package logfile holds the output of a process tree in a file, and reads that file in bounded memory. A pipe would
// make stopping hang for as long as any grandchild kept the pipe open.
//
// Of this repository it may import only mask.
package logfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
)

const (
	tailLines  = 20
	tailBytes  = 4 << 10
	chunkBytes = 64 << 10
	// drainLimit bounds the wait for a reader that has stalled, such as a paused terminal.
	drainLimit = 3 * time.Second
)

// File is a log. It can be read even after the app has removed it.
type File struct {
	*os.File
	// forReading is set on a system where reads need a handle of their own.
	forReading *os.File
	boots      *boots
	// start is the offset at which CopyTo and Stream begin.
	start int64
}

// boots counts the calls of MarkBoot, and holds the offset at which the output of the latest boot begins.
type boots struct {
	count  int
	latest int64
}

// MarkBoot separates the output of a boot from that of the boot before it. It writes nothing for the first.
func (f File) MarkBoot() {
	if f.boots.count++; f.boots.count == 1 {
		return
	}
	line := fmt.Sprintf("--- boot %d, at %s ---\n", f.boots.count, time.Now().Format(time.TimeOnly))
	if end := f.End(); end > 0 && f.read(end-1, end) != "\n" {
		line = "\n" + line
	}
	_, _ = f.WriteString(line) // a full disk is reported with the app's own failure
	f.boots.latest = f.End()
}

// ReadAt implements [io.ReaderAt].
func (f File) ReadAt(p []byte, offset int64) (int, error) {
	return cmp.Or(f.forReading, f.File).ReadAt(p, offset)
}

// Close closes the log.
func (f File) Close() error {
	f.forReading.Close() // allowed on nil
	return f.File.Close()
}

// End returns the offset at which the next output will start.
func (f File) End() int64 {
	info, err := f.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// Tail returns the last lines written after the offset from, masked.
func (f File) Tail(from int64) string {
	end := f.End()
	if from > end {
		from = 0
	}
	start := max(from, end-tailBytes)
	text := strings.TrimRight(f.Masked(start, end), "\r\n")
	if _, whole, found := strings.Cut(text, "\n"); found && start > from {
		text = whole
	}
	lines := strings.Split(strings.ToValidUTF8(text, string(utf8.RuneError)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// Masked returns the text between two offsets, without the values of `pass`.
func (f File) Masked(start, end int64) string {
	margin := min(start, int64(mask.Longest()))
	text := f.read(start-margin, end)
	return mask.From(text, min(len(text), int(margin)))
}

// read returns as much of the text between two offsets as the log has.
func (f File) read(start, end int64) string {
	text := make([]byte, end-start)
	n, _ := f.ReadAt(text, start)
	return string(text[:n])
}

// LastLines returns the log without all but its last count lines, for CopyTo and Stream. It keeps more lines where the
// cut would fall within a value of `pass`, as the rest of that value could not be masked.
func (f File) LastLines(count int) File {
	f.start = f.linesBefore(f.End(), count)
	for f.start > 0 {
		end := f.start + int64(mask.Longest())
		if f.Masked(f.start, end) == mask.Text(f.read(f.start, end)) {
			break
		}
		f.start = f.linesBefore(f.start, 1)
	}
	return f
}

// linesBefore returns the offset of the line that lies count lines before an offset.
func (f File) linesBefore(offset int64, count int) int64 {
	if count == 0 {
		return offset
	}
	for end := offset - 1; end > 0; end -= chunkBytes { // the last byte belongs to the last line, whatever it is
		start := max(0, end-chunkBytes)
		text := f.read(start, end)
		for i := strings.LastIndexByte(text, '\n'); i >= 0; i = strings.LastIndexByte(text[:i], '\n') {
			if count--; count == 0 {
				return start + int64(i) + 1
			}
		}
	}
	return 0
}

// CopyTo writes the log as far as it goes now, masked. It stops when ctx ends.
func (f File) CopyTo(ctx context.Context, to io.Writer) error {
	source, masked := io.NewSectionReader(f, f.start, max(0, f.End()-f.start)), &mask.Writer{To: to}
	for ctx.Err() == nil {
		if _, err := io.CopyN(masked, source, chunkBytes); errors.Is(err, io.EOF) {
			return masked.Flush()
		} else if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// From reads what is written after an offset. At io.EOF there may be more later.
func (f File) From(offset int64) io.Reader { return &reader{f, offset} }

type reader struct {
	file File
	at   int64
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.file.ReadAt(p, r.at)
	// A shell's >/dev/stdout truncates the file.
	if n == 0 && r.at > r.file.End() {
		r.at = 0
		n, err = r.file.ReadAt(p, 0)
	}
	r.at += int64(n)
	return n, err
}

type writerFunc func([]byte) error

func (write writerFunc) Write(data []byte) (int, error) { return len(data), write(data) }

// Stream passes the log to write as it grows, masked. Calling stop passes on what is left, and ends the stream.
func (f File) Stream(write func([]byte) error) (stop func()) {
	var abandoned atomic.Bool
	finish, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(finished)
		source, buffer, last := f.From(f.start), make([]byte, chunkBytes), false
		masked := &mask.Writer{To: writerFunc(write)}
		for !abandoned.Load() {
			if n, _ := source.Read(buffer); n > 0 {
				if _, err := masked.Write(buffer[:n]); err != nil {
					return
				}
				continue
			} else if last {
				_ = masked.Flush() // write has seen its own error
				return
			}
			select {
			case <-finish:
				last = true
			case <-time.After(25 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(finish)
		select {
		case <-finished:
		case <-time.After(drainLimit):
			abandoned.Store(true)
		}
	}
}
