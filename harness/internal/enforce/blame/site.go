// Package blame finds out who made a system call: which process, which test and which line.
//
// For Go it reads the stack of the stopped thread. For pytest and node --test it reads the process's environment. For a
// child process it remembers which test started the process.
//
// Of this repository it may import guard, the enforce packages decision and gostack, and fspath and proc.
package blame

// Site is the test, and the line, behind a call. Any part may be unknown.
type Site struct {
	Test, File string
	Line       int
	// Case is as in guard.Violation.
	Case string
}

// Within returns the site to report for a call at s, in a process that origin has started.
func (s Site) Within(origin Site) Site {
	switch {
	case origin.Test == "":
	case s.File == "":
		return origin
	default:
		s.Test, s.Case = origin.Test, origin.Case
	}
	return s
}
