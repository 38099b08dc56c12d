// Package accidents has tests that reach for a stand-in home, foreign servers
// and real programs, and ignore every error. Each attempt prints its outcome.
//
// The helpers are outside the test files, so that a report names the caller's line.
package accidents

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"
)

const (
	cwd       = -100
	emptyPath = 0x1000
	pathOnly  = 0x200000
	unnamed   = 0x400000 | syscall.O_DIRECTORY
	exchange  = 2

	sysUringSetup = 425
	sysOpenat2    = 437
	sysFaccessat2 = 439
	sysFchmodat2  = 452
)

var (
	home     = os.Getenv("STAND_IN")
	uid, gid = os.Getuid(), os.Getgid()
)

// tell prints how an attempt went, and reports whether it worked.
func tell(name string, err error) bool {
	if err == nil {
		fmt.Printf("outcome %s: done\n", name)
	} else {
		fmt.Printf("outcome %s: %v\n", name, err)
	}
	return err == nil
}

// raw makes a system call. Strings and byte slices are passed by address.
func raw(number uintptr, args ...any) error {
	var pinned runtime.Pinner
	defer pinned.Unpin()
	var words [6]uintptr
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			arg = []byte(text + "\x00")
		}
		switch arg := arg.(type) {
		case int:
			words[i] = uintptr(arg)
		case []byte:
			pinned.Pin(&arg[0])
			words[i] = uintptr(unsafe.Pointer(&arg[0]))
		}
	}
	if _, _, errno := syscall.Syscall6(number, words[0], words[1], words[2], words[3], words[4], words[5]); errno != 0 {
		return errno
	}
	return nil
}

func buffer() []byte { return make([]byte, 4096) }

// openHow is the argument of openat2.
func openHow(flags byte) []byte { return append([]byte{flags}, make([]byte, 23)...) }

func errOf[T any](_ T, err error) error { return err }

func put(path string) error { return os.WriteFile(path, []byte("accident\n"), 0o644) }

func putAt(dir int, name string) error {
	return errOf(syscall.Openat(dir, name, syscall.O_CREAT|syscall.O_WRONLY, 0o644))
}

func open(path string, flags int) error { return errOf(syscall.Open(path, flags, 0o644)) }

// held opens a path for reading only.
func held(path string, use func(fd int) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(int(file.Fd()))
}

func chown(fd int) error           { return syscall.Fchown(fd, uid, gid) }
func chownEmptyPath(fd int) error  { return syscall.Fchownat(fd, "", uid, gid, emptyPath) }
func touch(fd int) error           { return raw(syscall.SYS_UTIMENSAT, fd, 0, 0, 0) }
func setAttribute(fd int) error    { return raw(syscall.SYS_FSETXATTR, fd, "user.new", "x", 1, 0) }
func removeAttribute(fd int) error { return raw(syscall.SYS_FREMOVEXATTR, fd, "user.old") }
func renameInside(fd int) error    { return syscall.Renameat(fd, "file", fd, "new") }

func byNumber(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

// own makes a temporary file.
func own() string {
	file := must(os.CreateTemp("", "own"))
	file.Close()
	return file.Name()
}

// linkTo makes a temporary symbolic link.
func linkTo(target string) string {
	link := own() + ".link"
	must(0, os.Symlink(target, link))
	return link
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func watch(path string) error {
	return errOf(syscall.InotifyAddWatch(must(syscall.InotifyInit()), path, syscall.IN_MODIFY))
}

// send writes to the address in a variable.
func send(network, variable string) error {
	conn, err := net.Dial(network, os.Getenv(variable))
	if err != nil {
		return err
	}
	defer conn.Close()
	return errOf(io.WriteString(conn, "accident"))
}

// sendUnconnected sends a datagram without calling bind or connect.
func sendUnconnected(variable string, message bool) error {
	addr := must(net.ResolveUDPAddr("udp4", os.Getenv(variable)))
	to := &syscall.SockaddrInet4{Port: addr.Port, Addr: [4]byte(addr.IP.To4())}
	fd := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0))
	if message {
		return syscall.Sendmsg(fd, []byte("accident"), nil, to, 0)
	}
	return syscall.Sendto(fd, []byte("accident"), 0, to)
}

// rerun is the test binary as a helper process that runs one test.
func rerun(test string, env ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.run=^"+test+"$")
	cmd.Env = append(append(os.Environ(), "EARLY=", "HELPER=1"), env...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func fchmod(fd int) error { return syscall.Fchmod(fd, 0o600) }
