package shm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A System V object outlives its processes, and has no file. PostgreSQL, for one, leaves a segment when it is killed.
// A root lists the objects that its processes have created, one on each line.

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

func objectsFile(root string) string { return filepath.Join(root, ".scratchkit", "objects") }

// objectPrefix starts each line. It keeps a copy of the root from using the list, and so does a reboot or another
// container, where the same ids mean other objects.
func objectPrefix(root string) string { return fmt.Sprintf("%q %q ", root, idSpace()) }

// AddObject records that a process of the root has created an object.
func AddObject(root string, kind ObjectKind, id int) error {
	f, err := os.OpenFile(objectsFile(root), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "%s%d %d\n", objectPrefix(root), kind, id)
	return errors.Join(err, f.Close())
}

// OwnsObject reports whether a process of the root has created an object.
func OwnsObject(root string, kind ObjectKind, id int) bool {
	return slices.Contains(objects(root), object{kind, id})
}

func objects(root string) (list []object) {
	text, _ := os.ReadFile(objectsFile(root)) // most roots have none
	for line := range strings.Lines(string(text)) {
		var o object
		if rest, ok := strings.CutPrefix(line, objectPrefix(root)); ok && strings.HasSuffix(rest, "\n") {
			if _, err := fmt.Sscan(rest, &o.kind, &o.id); err == nil {
				list = append(list, o)
			}
		}
	}
	return list
}

func removeObjects(root string) error {
	list := objects(root)
	if len(list) == 0 {
		return nil
	}
	for _, o := range list {
		o.remove()
	}
	return os.Remove(objectsFile(root))
}
