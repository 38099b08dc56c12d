// Package native reads a file through C.
package native

// #include <stdio.h>
// #include <stdlib.h>
import "C"

import "unsafe"

// Readable reports whether the C library can open a file.
func Readable(path string) bool {
	name, mode := C.CString(path), C.CString("r")
	defer C.free(unsafe.Pointer(name))
	defer C.free(unsafe.Pointer(mode))
	file := C.fopen(name, mode)
	return file != nil && C.fclose(file) == 0
}
