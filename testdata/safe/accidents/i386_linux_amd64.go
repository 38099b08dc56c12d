package accidents

import (
	"syscall"
	"unsafe"
)

func call386(number, first, second uintptr) int32

// mkdir386 makes a folder as a 32-bit program would.
func mkdir386(path string) error {
	const sysMkdir = 39
	const flags = syscall.MAP_PRIVATE | syscall.MAP_ANON | syscall.MAP_32BIT
	low := must(syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, flags))
	copy(low, path)
	if result := call386(sysMkdir, uintptr(unsafe.Pointer(&low[0])), 0o755); result < 0 {
		return syscall.Errno(-result)
	}
	return nil
}
