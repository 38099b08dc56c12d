//go:build !linux

package snapshot

// Extended attributes are kept only on Linux.

func readXattrs(string) (map[string]string, error) { return nil, nil }

func writeXattrs(string, map[string]string) (wrote bool, err error) { return false, nil }
