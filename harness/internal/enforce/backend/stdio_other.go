//go:build !linux

package backend

// StdioPaths is empty here, where no symlink leads from a descriptor to its file.
func (Config) StdioPaths() []string { return nil }
