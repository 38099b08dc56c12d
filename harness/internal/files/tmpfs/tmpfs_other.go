//go:build !linux

package tmpfs

import "errors"

// Base is empty, because this system has no tmpfs.
func Base() string { return "" }

// Is reports whether a directory is on a tmpfs.
func Is(string) bool { return false }

// Measure always fails.
func Measure(string) (Space, error) { return Space{}, errors.New("this system has no tmpfs") }

// RoomNow returns how much of Room is left.
func (s Space) RoomNow() int64 { return 0 }
