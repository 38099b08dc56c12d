package gostack

// Frame is one call on a stack.
type Frame struct {
	// Func is the function with its package path. For an inlined call it is the inlined function.
	Func string
	File string
	Line int
	// sp is the stack pointer during the call, or 0 if the frame is not from a stack.
	sp uint64
}
