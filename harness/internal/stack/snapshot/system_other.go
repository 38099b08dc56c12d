//go:build !linux

package snapshot

import "io/fs"

// Only Linux has tmpfs, where access times are needed.

func accessTime(fs.FileInfo) int64 { return 0 }

func mappingSetsAccessTime(string) bool { return false }

// Extended attributes are kept only on Linux.

func readXattrs(string) (map[string]string, error) { return nil, nil }

func writeXattrs(string, map[string]string) (wrote bool, err error) { return false, nil }
