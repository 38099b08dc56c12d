package logfile

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// DiskFull reports whether output may have been lost because the disk is full.
func (f File) DiskFull() bool {
	var free uint64
	dir, err := windows.UTF16PtrFromString(filepath.Dir(f.Name()))
	return err == nil && windows.GetDiskFreeSpaceEx(dir, &free, nil, nil) == nil && free == 0
}
