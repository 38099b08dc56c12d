//go:build amd64 || arm64

package seccomp

import "golang.org/x/sys/unix"

// untrappedCanBlock knows the calls that a signal ends with EINTR unless its handler has SA_RESTART. See signal(7).
func untrappedCanBlock(nr int, c *call) bool {
	switch nr {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_PREADV2,
		unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV, unix.SYS_PWRITEV2, unix.SYS_IOCTL,
		unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG, unix.SYS_SENDTO:
		return onBlockingDescriptor(c)
	case unix.SYS_SPLICE, unix.SYS_TEE, unix.SYS_VMSPLICE, unix.SYS_SENDFILE,
		unix.SYS_MQ_TIMEDSEND, unix.SYS_MQ_TIMEDRECEIVE, unix.SYS_FUTEX_WAIT, unix.SYS_FUTEX_WAITV:
		return true
	case unix.SYS_WAIT4:
		return c.int(2)&unix.WNOHANG == 0
	case unix.SYS_WAITID:
		return c.int(3)&unix.WNOHANG == 0
	case unix.SYS_FLOCK:
		return c.int(1)&(unix.LOCK_NB|unix.LOCK_UN) == 0
	case unix.SYS_FCNTL:
		return c.int(1) == unix.F_SETLKW || c.int(1) == unix.F_OFD_SETLKW
	case unix.SYS_FUTEX:
		const wait, waitBitset, operationBits = 0, 9, 0x7f
		return c.int(1)&operationBits == wait || c.int(1)&operationBits == waitBitset
	}
	return false
}
