package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func init() { programs["init"] = boot }

// boot is the first process of a virtual machine. It runs /plan and turns the machine off.
func boot([]string) error {
	defer func() { _ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF) }() // a failure ends in a panic, and so does qemu
	err := errors.Join(mountAll(), loadModules(), raiseLoopback())
	if err == nil {
		err = runAndReap("/kit/bin/guest", "/plan")
	}
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	fmt.Printf("error: %v\nLinux %s", err, release)
	return unix.IoctlSetInt(1, unix.TCSBRK, 1) // waits until the console has sent all output
}

func mountAll() (err error) {
	for _, m := range [][2]string{
		{"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"tmpfs", "/dev/shm"}, {"tmpfs", "/tmp"},
	} {
		err = errors.Join(err, os.MkdirAll(m[1], 0o755), unix.Mount(m[0], m[1], m[0], 0, ""))
	}
	return err
}

// loadModules loads what a whole system would load on demand, in the order of the names.
func loadModules() error {
	files, _ := filepath.Glob("/modules/*") // the pattern is valid
	for _, file := range files {
		image, err := os.ReadFile(file)
		if err = errors.Join(err, unix.InitModule(image, "")); err != nil {
			return fmt.Errorf("load %s: %w", file, err)
		}
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// runAndReap runs a program to its end, and meanwhile reaps the orphans that the first process inherits.
func runAndReap(args ...string) error {
	child, err := os.StartProcess(args[0], args, &os.ProcAttr{Files: []*os.File{nil, os.Stdout, os.Stderr}})
	if err != nil {
		return err
	}
	for {
		if pid, err := unix.Wait4(-1, nil, 0, nil); pid == child.Pid || err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
