package root

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/tmpfs"
)

// The default base has a twin in memory, for the roots of tests. A whole root goes there, because a test may link or
// move files between its temporary directory, its scratch home and its own binary. Caches stay on disk.

const (
	// neededRoom is the least room with which memory is used. It holds go's work directory in a large cold build.
	neededRoom = 2 << 30
	// Memory counts as full with less room than lowRoom. It takes longer than watchInterval to use up that much.
	lowRoom       = 256 << 20
	watchInterval = 40 * time.Millisecond
)

// IsDefault reports whether the user has named no base.
func (b Base) IsDefault() bool { return b == "" && os.Getenv("SCRATCH_BASE") == "" }

// MakeInMemory makes the base in memory if it is missing, and returns its path. An error says why roots stay on disk.
func (b Base) MakeInMemory() (string, error) {
	base, _, err := b.makeInMemory()
	return base, err
}

func (b Base) makeInMemory() (base string, _ tmpfs.Space, _ error) {
	if !b.IsDefault() {
		return "", tmpfs.Space{}, fmt.Errorf("%s is set", b.Setting())
	}
	base = tmpfs.Base()
	space, err := tmpfs.Measure(filepath.Dir(base))
	switch parent, _ := defaultBase(); {
	case err != nil:
	case tmpfs.Is(parent):
		err = fmt.Errorf("%s is in memory already", parent)
	case space.Room < neededRoom:
		const format = "%s has room for %d MiB, counting at most half of the memory, and %d MiB are needed"
		err = fmt.Errorf(format, filepath.Dir(base), space.Room>>20, neededRoom>>20)
	default:
		if err = checkDir(filepath.Dir(base), true); err == nil {
			err = makeAll(base)
		}
		if err == nil {
			err = checkDir(base, false) // any user can have taken the name first
		}
	}
	return base, space, err
}

// rootsInMemory lists the candidates in the base in memory, however little room that has now.
func (b Base) rootsInMemory() ([]string, error) {
	if !b.IsDefault() || tmpfs.Base() == "" || checkDir(tmpfs.Base(), false) != nil {
		return nil, nil
	}
	return rootsIn(tmpfs.Base())
}

// twinOf returns the other default base if base is one of the two, or "".
func twinOf(base string) string {
	onDisk, _ := locate("") // the default never fails
	switch base {
	case onDisk:
		return tmpfs.Base()
	case tmpfs.Base():
		return onDisk
	}
	return ""
}

// A memoryWatch notices that memory fills up. One look at the end would miss it, because a test that fails for lack of
// space then removes its files.
type memoryWatch struct {
	dir   string
	start tmpfs.Space

	mu     sync.Mutex
	timer  *time.Timer
	filled bool
}

func watchMemory(base string, start tmpfs.Space) *memoryWatch {
	w := &memoryWatch{dir: filepath.Dir(base), start: start}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(watchInterval, func() { w.look() })
	return w
}

// look reports whether memory has been full at any look so far.
func (w *memoryWatch) look() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil && !w.filled {
		w.filled = w.start.RoomNow() < lowRoom
		w.timer.Reset(watchInterval)
	}
	return w.filled
}

func (w *memoryWatch) stop() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}

// InMemory reports whether the root is in memory.
func (r *Root) InMemory() bool { return r.memory != nil }

// CheckRoom returns an error if the root is in memory, and that has filled up since the root was made.
func (r *Root) CheckRoom() error {
	if r.memory == nil || !r.memory.look() {
		return nil
	}
	return fmt.Errorf("the files of tests are kept in memory, in %s, and that filled up; to keep them on disk, "+
		"set SCRATCH_BASE=%s", r.memory.dir, r.Base)
}
