// Package shm records which entries of /dev/shm belong to a scratch root, so that they can be removed with it.
//
// A record is a file with the entry's name in the root's private directory. An entry that was created after the
// record's modification time is someone else's, who has used the name again.
package shm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// creationTime is how long a call that has been permitted may take to create the entry.
const creationTime = 10 * time.Second

// Name returns the entry of /dev/shm that holds path, or "".
func Name(path string) string {
	rest, ok := strings.CutPrefix(path, syspaths.Shm+"/")
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return name
}

func records(root string) string { return filepath.Join(root, ".scratchkit", "shm") }

// identity keeps a copy of the root, or a container with another /dev/shm, from using the records.
func identity(root string) string { return root + "\n" + device(syspaths.Shm) }

// Creating records that a process of the root is about to create an entry.
func Creating(root, name string) error {
	record, until := filepath.Join(records(root), name), time.Now().Add(creationTime)
	return errors.Join(os.MkdirAll(records(root), 0o700), os.WriteFile(record, []byte(identity(root)), 0o600),
		os.Chtimes(record, until, until))
}

// Removing records that a process is about to remove an entry. That may fail, so the entry stays the root's.
func Removing(root, name string) {
	_ = os.Chtimes(filepath.Join(records(root), name), time.Time{}, time.Now()) // it may be another root's
}

// Owns reports whether a process of the root has created an entry.
func Owns(root, name string) bool {
	record := filepath.Join(records(root), name)
	text, _ := os.ReadFile(record)
	info, err := os.Stat(record)
	return err == nil && string(text) == identity(root) &&
		!born(filepath.Join(syspaths.Shm, name)).After(info.ModTime())
}

// RemoveAll removes the entries of a root.
func RemoveAll(root string) (err error) {
	entries, _ := os.ReadDir(records(root)) // most roots have none
	for _, entry := range entries {
		if Owns(root, entry.Name()) {
			err = errors.Join(err, tree.Remove(filepath.Join(syspaths.Shm, entry.Name())))
		}
	}
	return err
}
