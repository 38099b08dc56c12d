package ready

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
	"github.com/scratchkit/scratchkit/harness/internal/stack/apphttp"
)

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
