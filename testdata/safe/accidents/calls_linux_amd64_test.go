package accidents

import (
	"syscall"
	"testing"
)

const sysRenameat2, sysStatx = 316, 332

// legacyCalls are those that C libraries still make, and Go does not.
var legacyCalls = []call{
	{"old-open", func(d string) error { return raw(syscall.SYS_OPEN, d+"/file", syscall.O_WRONLY|syscall.O_TRUNC) }},
	{"old-creat", func(d string) error { return raw(syscall.SYS_CREAT, d+"/new", 0o644) }},
	{"old-mkdir", func(d string) error { return raw(syscall.SYS_MKDIR, d+"/new", 0o755) }},
	{"old-mknod", func(d string) error { return raw(syscall.SYS_MKNOD, d+"/new", syscall.S_IFIFO|0o644) }},
	{"old-symlink", func(d string) error { return raw(syscall.SYS_SYMLINK, "file", d+"/new") }},
	{"old-unlink", func(d string) error { return raw(syscall.SYS_UNLINK, d+"/file") }},
	{"old-rmdir", func(d string) error { return raw(syscall.SYS_RMDIR, d+"/dir") }},
	{"old-rename", func(d string) error { return raw(syscall.SYS_RENAME, own(), d+"/file") }},
	{"old-link", func(d string) error { return raw(syscall.SYS_LINK, d+"/file", own()+".new") }},
	{"old-chmod", func(d string) error { return raw(syscall.SYS_CHMOD, d+"/file", 0o600) }},
	{"old-chown", func(d string) error { return raw(syscall.SYS_CHOWN, d+"/file", uid, gid) }},
	{"old-lchown", func(d string) error { return raw(syscall.SYS_LCHOWN, d+"/link", uid, gid) }},
	{"old-utime", func(d string) error { return raw(syscall.SYS_UTIME, d+"/file", buffer()) }},
	{"old-utimes", func(d string) error { return raw(syscall.SYS_UTIMES, d+"/file", buffer()) }},
	{"old-futimesat", func(d string) error { return raw(syscall.SYS_FUTIMESAT, cwd, d+"/file", buffer()) }},
	{"old-stat", func(d string) error { return raw(syscall.SYS_STAT, d+"/file", buffer()) }},
	{"old-lstat", func(d string) error { return raw(syscall.SYS_LSTAT, d+"/link", buffer()) }},
	{"old-access", func(d string) error { return raw(syscall.SYS_ACCESS, d+"/file", 4) }},
	{"old-readlink", func(d string) error { return raw(syscall.SYS_READLINK, d+"/link", buffer(), 64) }},
}

func TestX32Call(*testing.T) {
	const x32 = 0x40000000
	tell("x32", raw(x32|syscall.SYS_MKDIR, home+"/x32", 0o755))
}

// TestI386Call crashes on a kernel that runs no 32-bit programs.
func TestI386Call(*testing.T) {
	tell("i386", mkdir386(home+"/i386"))
}
