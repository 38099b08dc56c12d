package root

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

var errLocked = errors.New("in use")

// lock calls tryLock until it succeeds. It polls because a blocked lock call cannot be cancelled.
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

// LockStart waits until no other process of this user holds the start lock for an app of a checkout. It calls waiting
// if it has to wait. The lock's file is in the base until unlock is called.
func (b Base) LockStart(ctx context.Context, checkout, app string, waiting func()) (unlock func(), err error) {
	base, err := b.Make()
	if err != nil {
		return nil, err
	}
	owner := shortHash(checkout + "\x00" + findCheckout(checkout).origin)
	path := filepath.Join(base, fmt.Sprintf(".%d+%s+%s.start", os.Getuid(), owner, app))
	for unlock == nil && err == nil {
		unlock, err = lockAndRemove(ctx, path, waiting)
	}
	return unlock, err
}

// lockAndRemove locks a file that unlock removes. It returns nil and no error if the previous holder has just removed
// the file.
func lockAndRemove(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	// While the file is open, no new file can get its inode.
	f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	opened, err := f.Stat()
	if err != nil {
		return nil, err
	}
	release, err := tryLock(path, false)
	if errors.Is(err, errLocked) {
		waiting()
		release, err = lock(ctx, path, false)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if now, err := os.Lstat(path); err != nil || !os.SameFile(opened, now) {
		release()
		return nil, nil
	}
	return func() {
		_ = os.Remove(path) // or the next holder does
		release()
	}, nil
}
