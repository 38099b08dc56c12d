//go:build !linux

package shm

import "time"

// Only the guard on Linux makes records.

func device(string) string  { return "" }
func born(string) time.Time { return time.Time{} }
