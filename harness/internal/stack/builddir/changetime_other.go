//go:build !linux && !darwin

package builddir

import "io/fs"

// changeTime is unknown here, so an edit that keeps a file's size and modification time is not seen.
func changeTime(fs.FileInfo) int64 { return 0 }
