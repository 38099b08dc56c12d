package shm

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// This file holds the records that concern others than the owner of an entry: the user, whose data the entry may hold,
// and the apps that may use it.

func (e entry) keepRecord() string {
	return filepath.Join(filepath.Dir(e.record())+"-kept", filepath.Base(e.path))
}

// Keep records that an entry of the root holds data from before the run. The root's processes may still use the entry,
// but [RemoveAll] leaves it.
func Keep(root, path string) error { return writeRecord(entry{root, path}.keepRecord(), "") }

// Kept reports whether [Keep] has been called for an entry.
func Kept(root, path string) bool { return fspath.Exists(entry{root, path}.keepRecord()) }

func guestsDir(root string) string { return filepath.Join(root, ".scratchkit", "guests") }

// AddGuest lets the processes of a root use the entries of another root, which was made later.
func AddGuest(root, guest string) error {
	record := filepath.Join(guestsDir(root), filepath.Base(guest))
	if fspath.Exists(record) {
		return nil
	}
	return writeRecord(record, guest)
}

// Guests returns the roots that [AddGuest] has added to a root. Some of them may be gone.
func Guests(root string) (guests []string) {
	records, _ := os.ReadDir(guestsDir(root)) // most roots have none
	for _, record := range records {
		if guest, _ := os.ReadFile(filepath.Join(guestsDir(root), record.Name())); len(guest) > 0 {
			guests = append(guests, string(guest))
		}
	}
	return guests
}

func writeRecord(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}
