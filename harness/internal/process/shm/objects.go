package shm

import (
	"fmt"
	"os"
	"path/filepath"
)

// A System V object outlives its processes, and has no file. PostgreSQL, for one, leaves a segment when it is killed.
// A root has a record for each object that its processes have created.

// An ObjectKind is a kind of System V object. Each kind has ids of its own.
type ObjectKind int

// The kinds of object.
const (
	Segment ObjectKind = iota
	Semaphores
	Queue
)

type object struct {
	kind ObjectKind
	id   int
}

func objectsDir(root string) string { return filepath.Join(root, ".scratchkit", "objects") }

// record is named for the object's slot in the kernel's table, which the low bits of an id give. The kernel reuses the
// slots of removed objects, so a program that makes many objects in turn makes few records.
func (o object) record(root string) string {
	const slots = 1 << 15
	return filepath.Join(objectsDir(root), fmt.Sprintf("%d-%d", o.kind, o.id%slots))
}

// claim is the text of a record. It keeps a copy of the root from using the record, and so does a reboot or another
// container, where the same ids mean other objects.
func (o object) claim(root string) string {
	return fmt.Sprintf("%d %d %q %q", o.kind, o.id, root, idSpace())
}

// AddObject records that a process of the root has created an object.
func AddObject(root string, kind ObjectKind, id int) error {
	o := object{kind, id}
	return writeRecord(o.record(root), o.claim(root))
}

// OwnsObject reports whether a process of the root has created an object.
func OwnsObject(root string, kind ObjectKind, id int) bool {
	o := object{kind, id}
	text, _ := os.ReadFile(o.record(root))
	return string(text) == o.claim(root)
}

func removeObjects(root string) error {
	records, _ := os.ReadDir(objectsDir(root))
	if len(records) == 0 { // as in most roots
		return nil
	}
	for _, record := range records {
		var o object
		text, _ := os.ReadFile(filepath.Join(objectsDir(root), record.Name()))
		if _, err := fmt.Sscan(string(text), &o.kind, &o.id); err == nil && string(text) == o.claim(root) {
			o.remove()
		}
	}
	return os.RemoveAll(objectsDir(root))
}
