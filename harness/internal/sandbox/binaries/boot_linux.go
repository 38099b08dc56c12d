package binaries

import "os"

// bootID differs after every boot. The time of the boot would not do, because a crash can set the clock back.
func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id), err
}
