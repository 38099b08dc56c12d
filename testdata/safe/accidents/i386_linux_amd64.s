#include "textflag.h"

// func call386(number, first, second uintptr) int32
TEXT ·call386(SB), NOSPLIT, $0-28
	MOVQ number+0(FP), AX
	MOVQ first+8(FP), BX
	MOVQ second+16(FP), CX
	INT  $0x80
	MOVL AX, ret+24(FP)
	RET
