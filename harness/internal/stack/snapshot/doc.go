// Package snapshot keeps directory trees in a file, and puts them back exactly, writing only what has changed.
//
// A [Draft] copies trees into an [Image], which is one file and never changes. A [Dir] is a directory in use. It
// remembers the inode and the change time of each entry that it has saved or restored, so the next restore passes an
// untouched entry with one lstat. No process may use a directory while it is saved or restored.
//
// A [Key] names an image after all that went into it.
package snapshot
