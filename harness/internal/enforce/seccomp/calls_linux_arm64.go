package seccomp

import (
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

const auditArch = unix.AUDIT_ARCH_AARCH64

func addLegacyCalls(map[int]handler) {}

// readFrame reads the struct rt_sigframe at sp. A signal that came just before a call looks the same as a restart.
func readFrame(mem proc.Memory, sp uint64) (_ frame, restarts bool) {
	const x0, x8, pc, svc = 312, 376, 568, 0xd4000001
	var raw [pc + 8]byte
	if mem.Read(sp, raw[:]) != nil {
		return frame{}, false
	}
	at := func(offset int) uint64 { return native.Uint64(raw[offset:]) }
	f := frame{
		signal: int(native.Uint32(raw[:])), nr: int(int32(at(x8))),
		pc: at(pc), next: at(pc) + 4, pcAt: sp + pc, resultAt: sp + x0, raw: raw[:],
	}
	for i := range f.args {
		f.args[i] = at(x0 + 8*i)
	}
	var code [4]byte
	return f, mem.Read(f.pc, code[:]) == nil && native.Uint32(code[:]) == svc
}
