// Package tmpfs finds out whether files can be kept in memory, and how many.
//
// Of this repository it may import only the packages in files.
package tmpfs

// Space is what a tmpfs offered when it was measured.
type Space struct {
	// Room is the number of bytes that may be written: the free space, but at most half of the memory that this
	// process can get. A tmpfs is often larger than a container's limit, and its pages cannot be dropped.
	Room int64

	dir  string
	free int64
}
