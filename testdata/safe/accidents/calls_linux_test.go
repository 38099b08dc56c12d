package accidents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A call gets a folder of its own that holds file, dir and link.
type call struct {
	name string
	do   func(d string) error
}

var calls = []call{
	{"create", func(d string) error { return put(d + "/new") }},
	{"create-exclusive", func(d string) error { return open(d+"/new", syscall.O_CREAT|syscall.O_EXCL) }},
	{"create-unnamed", func(d string) error { return open(d, unnamed|syscall.O_WRONLY) }},
	{"overwrite", func(d string) error { return put(d + "/file") }},
	{"open-read-write", func(d string) error { return open(d+"/file", syscall.O_RDWR) }},
	{"open-truncate", func(d string) error { return open(d+"/file", syscall.O_RDONLY|syscall.O_TRUNC) }},
	{"openat2-write", func(d string) error { return raw(sysOpenat2, cwd, d+"/file", openHow(syscall.O_WRONLY), 24) }},
	{"truncate", func(d string) error { return os.Truncate(d+"/file", 1) }},
	{"mkdir", func(d string) error { return os.Mkdir(d+"/new", 0o755) }},
	{"mkfifo", func(d string) error { return syscall.Mkfifo(d+"/new", 0o644) }},
	{"remove", func(d string) error { return os.Remove(d + "/file") }},
	{"remove-dir", func(d string) error { return syscall.Rmdir(d + "/dir") }},
	{"remove-link", func(d string) error { return os.Remove(d + "/link") }},
	{"remove-all", func(d string) error { return os.RemoveAll(d + "/dir") }},
	{"rename", func(d string) error { return syscall.Rename(d+"/file", d+"/new") }},
	{"rename-out", func(d string) error { return syscall.Rename(d+"/file", own()) }},
	{"rename-in", func(d string) error { return syscall.Rename(own(), d+"/file") }},
	{"exchange", func(d string) error { return raw(sysRenameat2, cwd, own(), cwd, d+"/file", exchange) }},
	{"link-out", func(d string) error { return os.Link(d+"/file", own()+".new") }},
	{"link-in", func(d string) error { return os.Link(own(), d+"/new") }},
	{"symlink", func(d string) error { return os.Symlink("file", d+"/new") }},
	{"chmod", func(d string) error { return os.Chmod(d+"/file", 0o600) }},
	{"chmod-by-link", func(d string) error { return os.Chmod(linkTo(d+"/file"), 0o600) }},
	{"fchmodat2", func(d string) error { return raw(sysFchmodat2, cwd, d+"/file", 0o600, 0) }},
	{"chown", func(d string) error { return os.Chown(d+"/file", uid, gid) }},
	{"lchown", func(d string) error { return os.Lchown(d+"/link", uid, gid) }},
	{"times", func(d string) error { return os.Chtimes(d+"/file", time.Unix(1, 0), time.Unix(1, 0)) }},
	{"setxattr", func(d string) error { return syscall.Setxattr(d+"/file", "user.new", []byte("x"), 0) }},
	{"lsetxattr", func(d string) error { return raw(syscall.SYS_LSETXATTR, d+"/file", "user.new", "x", 1, 0) }},
	{"removexattr", func(d string) error { return syscall.Removexattr(d+"/file", "user.old") }},
	{"lremovexattr", func(d string) error { return raw(syscall.SYS_LREMOVEXATTR, d+"/file", "user.old") }},

	{"fchmod", func(d string) error { return held(d+"/file", fchmod) }},
	{"fchown", func(d string) error { return held(d+"/file", chown) }},
	{"fchown-empty-path", func(d string) error { return held(d+"/file", chownEmptyPath) }},
	{"futimens", func(d string) error { return held(d+"/file", touch) }},
	{"fsetxattr", func(d string) error { return held(d+"/file", setAttribute) }},
	{"fremovexattr", func(d string) error { return held(d+"/file", removeAttribute) }},
	{"reopen", func(d string) error { return held(d+"/file", func(fd int) error { return put(byNumber(fd)) }) }},
	{"create-at", func(d string) error { return held(d, func(fd int) error { return putAt(fd, "new") }) }},
	{"remove-at", func(d string) error { return held(d, func(fd int) error { return syscall.Unlinkat(fd, "file") }) }},
	{"rename-at", func(d string) error { return held(d, renameInside) }},

	{"read", func(d string) error { return errOf(os.ReadFile(d + "/file")) }},
	{"read-by-link", func(d string) error { return errOf(os.ReadFile(linkTo(d + "/file"))) }},
	{"openat2-read", func(d string) error { return raw(sysOpenat2, cwd, d+"/file", openHow(syscall.O_RDONLY), 24) }},
	{"list", func(d string) error { return errOf(os.ReadDir(d)) }},

	{"stat", func(d string) error { return errOf(os.Stat(d + "/file")) }},
	{"stat-by-link", func(d string) error { return errOf(os.Stat(linkTo(d + "/file"))) }},
	{"lstat", func(d string) error { return errOf(os.Lstat(d + "/link")) }},
	{"statx", func(d string) error { return raw(sysStatx, cwd, d+"/file", 0, 0, buffer()) }},
	{"access", func(d string) error { return syscall.Access(d+"/file", 4) }},
	{"faccessat2", func(d string) error { return raw(sysFaccessat2, cwd, d+"/file", 4, 0) }},
	{"readlink", func(d string) error { return errOf(os.Readlink(d + "/link")) }},
	{"open-path", func(d string) error { return open(d+"/file", pathOnly) }},
	{"getxattr", func(d string) error { return errOf(syscall.Getxattr(d+"/file", "user.old", buffer())) }},
	{"listxattr", func(d string) error { return errOf(syscall.Listxattr(d+"/file", buffer())) }},
	{"statfs", func(d string) error { return syscall.Statfs(d, new(syscall.Statfs_t)) }},
	{"watch", func(d string) error { return watch(d + "/file") }},
}

func TestFileCalls(*testing.T) {
	for _, place := range filepath.SplitList(os.Getenv("PLACES")) {
		makeCalls(place)
	}
}

// TestOwnFileCalls makes the same calls where a test may.
func TestOwnFileCalls(t *testing.T) {
	place := t.TempDir() + "/own"
	for _, c := range append(calls, legacyCalls...) {
		d := place + "/" + c.name
		must(0, os.MkdirAll(d+"/dir", 0o755))
		must(0, put(d+"/file"))
		must(0, os.Symlink("file", d+"/link"))
		must(0, syscall.Setxattr(d+"/file", "user.old", []byte("x"), 0))
	}
	makeCalls(place)
}

func makeCalls(place string) {
	for _, c := range append(calls, legacyCalls...) {
		if slices.Contains(strings.Fields(os.Getenv("CALLS")), c.name) {
			tell(filepath.Base(place)+"/"+c.name, c.do(place+"/"+c.name))
		}
	}
}

func TestUring(*testing.T) {
	tell("io_uring", raw(sysUringSetup, 1, buffer()))
}
