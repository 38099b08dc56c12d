// Package gostack reads the goroutine stacks of another process, from its
// memory alone: go test strips a binary's symbols, but not the tables that the
// runtime itself needs for tracebacks. Every read is checked, and a process
// that is not Go, or a layout that is not known, just gives no frames.
package gostack
