package ready

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/stack/apphttp"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// TCP holds when the app's port accepts a connection, on 127.0.0.1 or ::1.
func TCP() Probe { return Probe{[]condition{tcp{}}} }

type tcp struct{}

func (tcp) String() string { return "tcp" }

func (tcp) check() error { return nil }

func (tcp) newAttempt(w *waiter) attempt { return w.dial }

// dial finds the loopback address at which the app itself listens.
func (w *waiter) dial(ctx context.Context) (pollRate, error) {
	var first, notTheApp error
	dialer := net.Dialer{Timeout: time.Second, KeepAlive: -1}
	for _, address := range w.loopbacks() {
		conn, err := dialer.DialContext(ctx, "tcp", address.String())
		if err == nil {
			conn.Close()
			notTheApp = w.verify(address)
			if notTheApp == nil {
				w.answered = address
				return pollFast, nil
			}
		} else if first == nil {
			first = err
		}
	}
	if notTheApp != nil {
		return pollMedium, notTheApp
	}
	if call := (*os.SyscallError)(nil); errors.As(first, &call) {
		first = call.Err
	}
	next := pollFast
	if w.Wake != nil {
		next = pollUntilWoken
	}
	return next, fmt.Errorf("port %d: %w", w.Port, first)
}

// HTTP holds when a GET of path gives a status of 200 to 399. It uses no proxy
// and follows no redirect.
func HTTP(path string) Probe { return HTTPWith(path, HTTPOptions{}) }

// HTTPOptions changes the request of an HTTP probe, and the replies that it accepts.
type HTTPOptions struct {
	// Headers are sent with the request. The app's variables expand in their values.
	Headers map[string]string
	// Status lists the statuses that mean ready. Default: 200 to 399.
	Status []int
}

// HTTPWith is [HTTP] with options.
func HTTPWith(path string, o HTTPOptions) Probe {
	return Probe{[]condition{httpGet{path: path, headers: maps.Clone(o.Headers), status: slices.Clone(o.Status)}}}
}

type httpGet struct {
	path    string
	headers map[string]string
	status  []int
}

var headerName = lazy.Regexp("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

func isControl(c rune) bool { return unicode.IsControl(c) && c != '\t' }

func (h httpGet) String() string { return "http " + h.path }

func (h httpGet) check() error {
	errs := []error{keyerr.At(apphttp.CheckPath(h.path), "ready", "http")}
	for _, name := range slices.Sorted(maps.Keys(h.headers)) {
		var err error
		if !headerName().MatchString(name) {
			err = fmt.Errorf("%q is not the name of a header", name)
		} else if strings.ContainsFunc(h.headers[name], isControl) {
			err = errors.New("a header cannot hold a line break or another control character")
		}
		errs = append(errs, keyerr.At(err, "ready", "headers", name))
	}
	for i, code := range h.status {
		if code < 200 || code > 599 {
			err := fmt.Errorf("%d is not a status from 200 to 599", code)
			errs = append(errs, keyerr.At(err, "ready", "status", strconv.Itoa(i)))
		}
	}
	return errors.Join(errs...)
}

func (h httpGet) newAttempt(w *waiter) attempt {
	limit, headers := attemptTimeout(2*time.Second), maps.Clone(h.headers)
	if w.Expand != nil {
		for name, value := range headers {
			headers[name] = w.Expand(value)
		}
	}
	return func(ctx context.Context) (pollRate, error) {
		if next, err := w.dial(ctx); err != nil {
			return next, err
		}
		return pollMedium, limit.try(ctx, func(ctx context.Context) error {
			reply, err := apphttp.Get(ctx, cmp.Or(w.Scheme, "http")+"://"+w.answered.String()+h.path, headers)
			if err != nil {
				return err
			}
			reply.Body.Close()
			switch code := reply.StatusCode; {
			case len(h.status) > 0 && !slices.Contains(h.status, code):
				return fmt.Errorf("status %s, which is not in %v", apphttp.Status(reply), h.status)
			case len(h.status) == 0 && (code < 200 || code > 399):
				return fmt.Errorf("status %s", apphttp.Status(reply))
			}
			return nil
		})
	}
}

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

// Command holds when a command exits with 0. It runs as the app does: in its directory and environment, from which the
// words expand, and under its guard.
func Command(words ...string) Probe { return Probe{[]condition{command(slices.Clone(words))}} }

type command []string

func (c command) String() string { return "command " + strings.Join(c, " ") }

func (c command) check() error {
	if len(c) == 0 || c[0] == "" {
		return keyerr.At(errors.New("the command is empty"), "ready", "command")
	}
	return nil
}

func (c command) newAttempt(w *waiter) attempt {
	limit := attemptTimeout(5 * time.Second)
	return func(ctx context.Context) (pollRate, error) {
		if w.Run == nil {
			return pollSlow, errors.New("the target cannot run commands")
		}
		return pollSlow, limit.try(ctx, func(ctx context.Context) error { return w.Run(ctx, c) })
	}
}
