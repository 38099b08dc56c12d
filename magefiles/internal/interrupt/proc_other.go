//go:build !linux

package interrupt

// Without /proc, only a parent that the caller names is watched.

func parentOf(int) int { return 0 }

func commandLine(int) []string { return nil }

// inForeground is false, because here a command never shares the terminal.
func inForeground() bool { return false }
