package root

import (
	"os"
	"path/filepath"
	"runtime"
)

// Holder returns the process that holds a live root, or nil if that is this process or cannot be told. The marker
// alone proves nothing, because its process id may belong to another container.
func Holder(root string) *os.Process {
	m, err := readMarker(root)
	if err != nil || m.PID <= 0 || m.PID == os.Getpid() {
		return nil
	}
	if unlock, err := tryLock(root, true); err == nil {
		unlock()
		return nil
	}
	p, err := os.FindProcess(m.PID)
	if err != nil || runtime.GOOS == "linux" && !holdsOpen(m.PID, filepath.Base(root)) {
		return nil
	}
	return p
}
