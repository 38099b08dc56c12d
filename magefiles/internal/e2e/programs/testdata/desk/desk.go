// Package desk has tests with and without sockets, which cover different statements.
package desk

// Double is covered by tests that listen.
func Double(n int) int { return 2 * n }

// Half is covered by tests that do not.
func Half(n int) int { return n / 2 }

// Same is covered by both.
func Same(n int) int { return n }

// Negate is covered by none.
func Negate(n int) int { return -n }
