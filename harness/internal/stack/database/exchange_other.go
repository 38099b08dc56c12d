//go:build !linux

package database

import "errors"

const canExchange = false

func exchange(_, _ string) error { return errors.ErrUnsupported }
