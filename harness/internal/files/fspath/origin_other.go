//go:build !linux

package fspath

// Origin is "" on a system where a path names one directory for all processes.
func Origin(string) string { return "" }

// NoExec is false where it cannot be found out.
func NoExec(string) bool { return false }
