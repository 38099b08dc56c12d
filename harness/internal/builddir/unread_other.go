//go:build !linux

package builddir

func isUnread(string) bool { return false }
