package root

import (
	"context"
	"errors"
	"time"
)

var errLocked = errors.New("in use")

// lock waits for tryLock. It polls because a blocked lock call cannot be cancelled.
func lock(ctx context.Context, path string, shared bool) (unlock func(), err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 16*time.Millisecond) {
		if unlock, err = tryLock(path, shared); !errors.Is(err, errLocked) {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
