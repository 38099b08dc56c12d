//go:build unix && !linux

package judge

import "syscall"

// These systems have neither O_PATH nor O_TMPFILE.
const pathOnlyFlag, namelessFlag = 0, 0

func takesNoFiles(string) syscall.Errno { return 0 }
