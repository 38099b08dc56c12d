package snapshot

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const canMakeSockets = true

func changeTime(st *syscall.Stat_t) int64 { return st.Ctim.Nano() }

func accessTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Atim.Nano() }

// mappingSetsAccessTime tries it. The answer is no on a mount with noatime.
func mappingSetsAccessTime(probe string) bool {
	f, err := openFile(probe, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return false
	}
	defer f.Close()
	old := time.Unix(1<<30, 0)
	if os.Chtimes(probe, old, old) != nil {
		return false
	}
	page, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil || unix.Munmap(page) != nil {
		return false
	}
	info, err := f.Stat()
	return err == nil && accessTime(info) != old.UnixNano()
}

// makeSpecial makes a FIFO, or the file of a socket on which nothing listens.
func makeSpecial(path string, kind fs.FileMode) error {
	mode := uint32(unix.S_IFIFO)
	if kind == fs.ModeSocket {
		mode = unix.S_IFSOCK
	}
	return pathError("make", path, unix.Mknod(path, mode|0o600, 0))
}

// readXattrs returns a file's extended attributes: those of users, and ACLs. The others are the system's business.
func readXattrs(path string) (map[string]string, error) {
	list, err := readSized(func(to []byte) (int, error) { return unix.Llistxattr(path, to) })
	if errors.Is(err, unix.ENOTSUP) || err == nil && list == "" {
		return nil, nil
	} else if err != nil {
		return nil, pathError("list the attributes of", path, err)
	}
	xattrs := map[string]string{}
	for name := range strings.SplitSeq(list, "\x00") {
		if !strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "system.posix_acl_") {
			continue
		}
		xattrs[name], err = readSized(func(to []byte) (int, error) { return unix.Lgetxattr(path, name, to) })
		if err != nil {
			return nil, pathError("read an attribute of", path, err)
		}
	}
	return xattrs, nil
}

// readSized makes a call that returns the size it needs when it is given no buffer.
func readSized(call func(to []byte) (int, error)) (string, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return "", err
	}
	value := make([]byte, size)
	if size, err = call(value); err != nil {
		return "", err
	}
	return string(value[:size]), nil
}

// writeXattrs makes want the file's attributes, and reports whether they differed. If so, the caller must set the mode.
func writeXattrs(path string, want map[string]string) (wrote bool, err error) {
	have, err := readXattrs(path)
	if err != nil || maps.Equal(have, want) {
		return false, err
	}
	// The attributes of users need leave to write. An ACL can take that away, so ACLs are set last.
	err = unix.Chmod(path, 0o700)
	for name := range have {
		err = errors.Join(err, unix.Lremovexattr(path, name))
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(want))) {
		err = errors.Join(err, unix.Lsetxattr(path, name, []byte(want[name]), 0))
	}
	return true, pathError("set the attributes of", path, err)
}
