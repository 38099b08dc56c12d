//go:build unix && !linux

package judge

import "syscall"

func takesNoFiles(string) syscall.Errno { return 0 }
