package verbs

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// reportFile is the file that SCRATCH_REPORT names. Each Write appends one record, on a line of its own.
type reportFile struct{ file *os.File }

// openReport is called before the work, so that a bad path is reported at once. It returns nil if none is set.
func openReport() (*reportFile, error) {
	path := os.Getenv("SCRATCH_REPORT")
	if path == "" {
		return nil, nil
	}
	f, err := openForAppending(path)
	if err != nil {
		return nil, Usage("SCRATCH_REPORT: %w; name a writable file in a folder that exists", err)
	}
	return &reportFile{file: f}, nil
}

func openForAppending(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
}

func (r *reportFile) Close() error { return r.file.Close() }

func (r *reportFile) Write(record []byte) (int, error) {
	if info, err := r.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return r.file.Write(record)
	}
	defer r.lock()()
	if !r.endsMidLine() {
		return r.file.Write(record)
	}
	n, err := r.file.Write(append([]byte("\n"), record...))
	return max(n-1, 0), err
}

// lock keeps a record that another run is writing from being taken for an unfinished one.
// The worst result of going on without the lock is an empty line, so a failure is ignored.
func (r *reportFile) lock() (unlock func()) {
	if runtime.GOOS == "windows" { // There, the lock would also block our own write.
		return func() {}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	lock := flock.New(r.file.Name(), flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, time.Millisecond)
	return func() { _ = lock.Unlock() }
}

// endsMidLine reports whether the last line is unfinished, as after a full disk or a killed run.
func (r *reportFile) endsMidLine() bool {
	f, err := os.Open(r.file.Name())
	if err != nil {
		return false // The file may be write-only.
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	last := make([]byte, 1)
	_, err = f.ReadAt(last, info.Size()-1)
	return err == nil && last[0] != '\n'
}
