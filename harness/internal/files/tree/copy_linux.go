package tree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// chunkSize is how much is copied between two checks of the context.
const chunkSize = 64 << 20

// copyFile works on bare descriptors: an os.File costs five more system calls
// to open, which shows in a fixture of small files.
func copyFile(ctx context.Context, from, to string) error {
	source, err := open(from, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	var st unix.Stat_t
	if err := unix.Fstat(source, &st); err != nil {
		return &fs.PathError{Op: "stat", Path: from, Err: err}
	}
	// A child forked while a program is open for writing makes starting that program fail with ETXTBSY.
	if st.Mode&0o111 != 0 {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	target, err := open(to, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	err = cmp.Or(
		copyData(ctx, source, target, &st),
		unix.Fchmod(target, st.Mode&0o777),
		unix.Close(target),
		unix.UtimesNano(to, []unix.Timespec{st.Atim, st.Mtim}))
	if err != nil {
		return &fs.PathError{Op: "copy to", Path: to, Err: err}
	}
	return nil
}

func open(path string, flags int) (fd int, err error) {
	err = retry(func() (err error) {
		fd, err = unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
		return err
	})
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

func copyData(ctx context.Context, source, target int, st *unix.Stat_t) error {
	if st.Size > 4096 && unix.IoctlFileClone(target, source) == nil {
		return nil
	}
	if st.Blocks*512 >= st.Size {
		if st.Size > chunkSize {
			// Blocks reserved at once are cheaper than one by one. The copy reports a full disk.
			_ = unix.Fallocate(target, unix.FALLOC_FL_KEEP_SIZE, 0, st.Size)
		}
		return copyRange(ctx, source, target, Range{0, st.Size}, 0)
	}
	// The file has holes, which stay holes.
	for _, r := range dataRanges(source, st.Size) {
		if err := copyRange(ctx, source, target, r, r.Start); err != nil {
			return err
		}
	}
	return unix.Ftruncate(target, st.Size)
}

// DataRanges returns the parts of a file that are not holes. Space that is only reserved counts as a hole if it is
// most of the file, as in the log of a new etcd. A file without holes is cheaper to compare.
func DataRanges(f *os.File, info fs.FileInfo) []Range {
	ranges, size := dataRanges(int(f.Fd()), info.Size()), info.Size()
	var written int64
	for _, r := range ranges {
		written += r.End - r.Start
	}
	if written > size/2 && info.Sys().(*syscall.Stat_t).Blocks*512 >= size {
		return []Range{{0, size}}
	}
	return ranges
}

func dataRanges(fd int, size int64) (ranges []Range) {
	for at := int64(0); at < size; {
		start, err := unix.Seek(fd, at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		end, holeErr := unix.Seek(fd, start, unix.SEEK_HOLE)
		if err != nil || holeErr != nil || end <= start {
			start, end = at, size
		}
		ranges = append(ranges, Range{start, end})
		at = end
	}
	return ranges
}

// CopyRange copies a part of source to an offset in target. It uses neither file's position.
func CopyRange(ctx context.Context, source, target *os.File, r Range, to int64) error {
	if err := copyRange(ctx, int(source.Fd()), int(target.Fd()), r, to); err != nil {
		return &fs.PathError{Op: "copy to", Path: target.Name(), Err: err}
	}
	return nil
}

func copyRange(ctx context.Context, source, target int, r Range, to int64) error {
	at, end, shift := r.Start, r.End, to-r.Start
	var buffer []byte // set once copy_file_range has failed, as it does between file systems
	for at < end {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if buffer == nil {
			in, out := at, at+shift
			n, err := unix.CopyFileRange(source, &in, target, &out, int(min(end-at, chunkSize)), 0)
			if err == nil && n > 0 {
				at += int64(n)
				continue
			}
			buffer = make([]byte, min(end-at, 256<<10))
		}
		n, err := unix.Pread(source, buffer[:min(int64(len(buffer)), end-at)], at)
		if err == nil && n > 0 {
			n, err = unix.Pwrite(target, buffer[:n], at+shift)
		}
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return err
		}
		at += int64(n)
	}
	return nil
}
