//go:build !linux

package shm

import "time"

// Only the guard on Linux makes records.

func device(string) string             { return "" }
func inode(string) (string, time.Time) { return "", time.Time{} }
func reserve(string) (func(), error)   { return func() {}, nil }
func remove(string) error              { return nil }

func idSpace() string { return "" }

func (object) remove() {}
