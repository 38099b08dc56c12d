//go:build !linux && !darwin

package binaries

import (
	"errors"
	"time"
)

// No binaries are kept on a system that may lack /bin/sh.

func bootTime() (time.Time, error) { return time.Time{}, errors.ErrUnsupported }

func canRun(string) bool { return false }

func diskSpace(string) (size, free int64, _ error) { return 0, 0, errors.ErrUnsupported }
