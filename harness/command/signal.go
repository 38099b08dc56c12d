package command

import (
	"fmt"
	"strings"
	"syscall"
)

// ParseSignal reads a name such as INT or SIGINT. The empty string is TERM.
func ParseSignal(name string) (syscall.Signal, error) {
	if name == "" {
		return syscall.SIGTERM, nil
	}
	if sig := signalNumber("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")); sig != 0 {
		return sig, nil
	}
	return 0, fmt.Errorf("%q is not a signal; use a name such as TERM, INT, QUIT, HUP or KILL", name)
}
