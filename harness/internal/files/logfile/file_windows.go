package logfile

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Create makes a log that several processes can write to.
//
// It is not opened for appending, because such a handle lacks the right to write data, without which the programs of
// Git for Windows fail. The writers share the handle's position instead. A read would move that position, so reads
// have a handle of their own.
func Create(path string) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return File{}, err
	}
	forReading, err := os.Open(path)
	if err != nil {
		return File{}, errors.Join(err, f.Close())
	}
	return File{File: f, forReading: forReading, boots: new(boots)}, nil
}

// DiskFull reports whether output may have been lost because the disk is full.
func (f File) DiskFull() bool {
	var free uint64
	dir, err := windows.UTF16PtrFromString(filepath.Dir(f.Name()))
	return err == nil && windows.GetDiskFreeSpaceEx(dir, &free, nil, nil) == nil && free == 0
}
