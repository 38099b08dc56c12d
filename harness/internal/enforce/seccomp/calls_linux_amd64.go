package seccomp

import (
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
)

const auditArch = unix.AUDIT_ARCH_X86_64

// addLegacy adds the calls that newer architectures have only in their *at form.
func addLegacy(table map[int]handler) {
	table[unix.SYS_OPEN] = opens(cwd(0), 1)
	table[unix.SYS_CREAT] = handler{canBlock: namesFIFO(cwd(0)), usuallyBlocks: true, judge: func(c *call) unix.Errno {
		return c.open(cwd(0), unix.O_CREAT|unix.O_WRONLY)
	}}
	table[unix.SYS_MKDIR] = changes(cwd(0).as(judge.MakeDir))
	table[unix.SYS_MKNOD] = changes(cwd(0).as(judge.Create))
	table[unix.SYS_SYMLINK] = changes(cwd(1).as(judge.Create))
	table[unix.SYS_UNLINK] = changes(cwd(0).as(judge.Remove))
	table[unix.SYS_RMDIR] = changes(cwd(0).as(judge.Remove))
	table[unix.SYS_RENAME] = changes(cwd(0).as(judge.Remove), cwd(1).as(judge.Replace))
	table[unix.SYS_LINK] = changes(cwd(0).as(judge.Share), cwd(1).as(judge.Create))
	table[unix.SYS_CHMOD] = changes(cwd(0))
	table[unix.SYS_CHOWN] = changes(cwd(0))
	table[unix.SYS_LCHOWN] = changes(cwd(0).link())
	table[unix.SYS_UTIME] = changes(cwd(0))
	table[unix.SYS_UTIMES] = changes(cwd(0))
	table[unix.SYS_FUTIMESAT] = changes(at(0, 1))
	table[unix.SYS_STAT] = looks(cwd(0))
	table[unix.SYS_LSTAT] = looks(cwd(0).link())
	table[unix.SYS_ACCESS] = looks(cwd(0))
	table[unix.SYS_READLINK] = looks(cwd(0).link())
}
