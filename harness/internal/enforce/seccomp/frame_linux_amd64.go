package seccomp

import "github.com/scratchkit/scratchkit/harness/internal/process/proc"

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
		pc:   at(rip), next: at(rip) + 2, pcAt: sp + rip, resultAt: sp + rax,
	}
	// The instruction syscall leaves the address after itself in rcx, so it has run and the kernel has stepped back.
	var code [2]byte
	return f, at(rcx) == f.next && mem.Read(f.pc, code[:]) == nil && code == [2]byte{0x0f, 0x05}
}
