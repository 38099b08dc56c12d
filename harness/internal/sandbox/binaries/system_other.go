//go:build !linux && !darwin

package binaries

import "errors"

// No binaries are kept on a system that may lack /bin/sh.

func bootID() (string, error) { return "", errors.ErrUnsupported }

func canRun(string) bool { return false }

func diskSpace(string) (size, free int64, _ error) { return 0, 0, errors.ErrUnsupported }
