package seccomp

import (
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

const auditArch = unix.AUDIT_ARCH_X86_64

// addLegacyCalls adds the calls that newer architectures have only in their *at form.
func addLegacyCalls(table map[int]handler) {
	table[unix.SYS_OPEN] = opens(cwd(0), 1)
	table[unix.SYS_CREAT] = handler{wouldBlock: namesFIFO(cwd(0)), judge: func(c *call) unix.Errno {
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

// readFrame reads the struct ucontext at sp, and the siginfo after it.
func readFrame(mem proc.Memory, sp uint64) (_ frame, restarts bool) {
	const (
		r8, r9, r10, rdi, rsi, rdx, rax, rcx, rip = 40, 48, 56, 104, 112, 136, 144, 152, 168
		signal                                    = 304
	)
	var raw [signal + 4]byte
	if mem.Read(sp, raw[:]) != nil {
		return frame{}, false
	}
	at := func(offset int) uint64 { return native.Uint64(raw[offset:]) }
	f := frame{
		signal: int(native.Uint32(raw[signal:])), nr: int(at(rax)),
		args: [6]uint64{at(rdi), at(rsi), at(rdx), at(r10), at(r8), at(r9)},
		pc:   at(rip), next: at(rip) + 2, pcAt: sp + rip, resultAt: sp + rax, raw: raw[:],
	}
	// The instruction syscall leaves the address after itself in rcx, so it has run and the kernel has stepped back.
	var code [2]byte
	return f, at(rcx) == f.next && mem.Read(f.pc, code[:]) == nil && code == [2]byte{0x0f, 0x05}
}
