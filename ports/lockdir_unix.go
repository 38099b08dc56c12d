//go:build unix && !linux

package ports

// lockDir ignores TMPDIR, which differs between users and inside a scratch root.
func lockDir() string { return "/tmp/scratchkit-ports" }
