package ready

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

// Log holds once the output of this boot matches a regular expression, in which
// ^ and $ match at every line. Colour codes in the output are ignored.
func Log(pattern string) Probe { return Probe{[]condition{logMatch(pattern)}} }

type logMatch string

// logBufferSize bounds the memory used. A match can be at most half as long.
const logBufferSize = 64 << 10

var colourCodes = lazy.Regexp("\x1b\\[[0-9;?]*[A-Za-z]|\r")

func (l logMatch) String() string { return "log " + string(l) }

func (l logMatch) check() error {
	_, err := regexp.Compile(string(l))
	if l == "" {
		err = errors.New("the pattern is empty")
	}
	return keyerr.At(err, "ready", "log")
}

func (l logMatch) newAttempt(w *waiter) attempt {
	pattern, text, matched := regexp.MustCompile("(?m)"+string(l)), make([]byte, 0, logBufferSize), false
	return func(ctx context.Context) (pollRate, error) {
		if w.Log == nil {
			return pollSlow, errors.New("the target has no log")
		}
		for !matched {
			n, err := w.Log.Read(text[len(text):logBufferSize])
			if err != nil && !errors.Is(err, io.EOF) {
				return pollSlow, err
			}
			text = text[:len(text)+n]
			matched = n > 0 && (pattern.Match(text) ||
				bytes.ContainsAny(text, "\x1b\r") && pattern.Match(colourCodes().ReplaceAll(text, nil)))
			// An unfinished line is matched again with what follows it.
			done := max(bytes.LastIndexByte(text, '\n')+1, len(text)-logBufferSize/2)
			text = text[:copy(text, text[done:])]
			if !matched && (n == 0 || ctx.Err() != nil) {
				return pollFast, errors.New("no line matches")
			}
		}
		return pollFast, nil
	}
}
