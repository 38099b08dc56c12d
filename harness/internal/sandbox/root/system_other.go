//go:build !linux

package root

// On these systems only its lock file shows that a cache is in use.

func markInUse(string) (unmark func()) { return func() {} }

func markedInUse(string) bool { return false }

// On these systems a sweep ends no process, so it need not tell a root from its copy.

func directoryID(string) string { return "" }

func holdsOpen(int, string) bool { return false }
