package ready

import (
	"context"
	"fmt"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/apphttp"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// HTTP holds when a GET of path gives a status of 200 to 399. It uses no proxy
// and follows no redirect.
func HTTP(path string) Probe { return Probe{[]condition{httpGet(path)}} }

type httpGet string

func (h httpGet) String() string { return "http " + string(h) }

func (h httpGet) check() error { return keyerr.At(apphttp.CheckPath(string(h)), "ready", "http") }

func (h httpGet) newAttempt(w *waiter) attempt {
	limit := attemptTimeout(2 * time.Second)
	return func(ctx context.Context) (pollRate, error) {
		if next, err := w.dial(ctx); err != nil {
			return next, err
		}
		return pollMedium, limit.try(ctx, func(ctx context.Context) error {
			reply, err := apphttp.Get(ctx, "http://"+w.answered.String()+string(h))
			if err != nil {
				return err
			}
			reply.Body.Close()
			if reply.StatusCode < 200 || reply.StatusCode > 399 {
				return fmt.Errorf("status %s", apphttp.Status(reply))
			}
			return nil
		})
	}
}
