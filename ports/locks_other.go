//go:build !linux

package ports

import "context"

func machineLocks() locks { return fileLocks{dir: lockDir()} }

// listener names nobody: without /proc that takes cgo or another program.
func listener(context.Context, int) string { return "" }
