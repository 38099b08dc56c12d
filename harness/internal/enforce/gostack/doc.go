// Package gostack reads the goroutine stacks of another process from its memory.
//
// go test strips a binary's symbols, but keeps the tables that the runtime needs for its own tracebacks, and this
// package uses those. A process that is not Go, or whose runtime has an unknown layout, gives no frames.
//
// Nothing here is safe for concurrent use.
package gostack
