//go:build unix

package logfile

import "os"

// Create makes a log that several processes can append to.
func Create(path string) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	return File{File: f}, err
}
