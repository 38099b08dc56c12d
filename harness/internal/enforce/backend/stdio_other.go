//go:build !linux

package backend

// StdioPaths is empty here, where no link leads from a descriptor to its file.
func (Config) StdioPaths() []string { return nil }
