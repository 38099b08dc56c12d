package gostack

import "runtime"

const maxDepth = 200

// unwind lists the calls on a stack, innermost first and with the inlined ones. returned says that pc is a return
// address.
func (b *Binary) unwind(sp, pc uint64, returned bool) []Frame {
	var frames []Frame
	for range maxDepth {
		at := pc
		if returned {
			at-- // the call, not the instruction after it
		}
		f, ok := b.function(at)
		if !ok {
			break
		}
		size := b.value(f, funcFrameSize, at)
		for _, frame := range b.framesAt(at) {
			frame.sp = sp
			frames = append(frames, frame)
		}
		if size < 0 || frames[len(frames)-1].Func == "runtime.goexit" {
			break
		}
		switch {
		case runtime.GOARCH == "amd64":
			pc, _ = b.mem.Word(sp + uint64(size))
			sp += uint64(size) + 8
		case size > 0:
			pc, _ = b.mem.Word(sp)
			sp += uint64(size)
		default:
			// A leaf keeps its return address in a register, so skip its caller by the frame pointer.
			pc, _ = b.mem.Word(sp)
			sp, _ = b.mem.Word(sp - 8)
			sp += 8
		}
		returned = true
	}
	return frames
}
