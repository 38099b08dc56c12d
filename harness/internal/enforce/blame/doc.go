// Package blame finds out who made a system call: which process, which test and which line.
//
// For Go it reads the stack of the stopped thread. For pytest and node --test it reads the process's variables.
// For a child process it remembers which test started it.
package blame
