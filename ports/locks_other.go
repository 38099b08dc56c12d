//go:build !linux

package ports

import "context"

func machineLocks() locks { return fileLocks{dir: lockDir()} }

// listener returns "". Without /proc, finding the process would need cgo or another program.
func listener(context.Context, int) string { return "" }
