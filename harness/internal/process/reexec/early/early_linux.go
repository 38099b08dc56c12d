package early

import "syscall"

func waitToBeKilled() {
	for {
		_ = syscall.Pause()
	}
}

// startingDirOfLink returns "" unless the executable lies in a LinkDir.
func startingDirOfLink() string {
	var buf [syscall.PathMax]byte
	end, _ := syscall.Readlink("/proc/self/exe", buf[:])
	for end > 0 && buf[end-1] != '/' {
		end--
	}
	const suffix = "/" + LinkDir + "/"
	if end < len(suffix) || string(buf[end-len(suffix):end]) != suffix {
		return ""
	}
	return string(buf[:end-len(suffix)]) + "/" + StartingDir
}

// redirectOutput points standard output and standard error at a file.
func redirectOutput(file uintptr) (restore func()) {
	saved := map[int]int{}
	for fd := 1; fd <= 2; fd++ {
		if copied, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_DUPFD_CLOEXEC, 3); errno == 0 {
			saved[fd] = int(copied)
			_ = syscall.Dup3(int(file), fd, 0)
		}
	}
	return func() {
		for fd, copied := range saved {
			_ = syscall.Dup3(copied, fd, 0)
			_ = syscall.Close(copied)
		}
	}
}
