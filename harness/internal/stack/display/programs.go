package display

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

const xProgram, busProgram = "Xvfb", "dbus-daemon"

// Check reports what this machine lacks for a display, and how to install it.
func Check() error {
	if runtime.GOOS != "linux" {
		return errors.New("a private display needs Linux")
	}
	var programs, debian, fedora []string
	for _, p := range []struct{ program, debian, fedora string }{
		{xProgram, "xvfb", "xorg-x11-server-Xvfb"}, {busProgram, "dbus-daemon", "dbus-daemon"},
	} {
		if _, err := fspath.LookPath(p.program, os.Getenv("PATH"), "/"); err != nil {
			programs, debian, fedora = append(programs, p.program), append(debian, p.debian), append(fedora, p.fedora)
		}
	}
	if len(programs) == 0 {
		return nil
	}
	return fmt.Errorf("found no %s on PATH; run `sudo apt-get install %s`, or on Fedora `sudo dnf install %s`",
		strings.Join(programs, " and no "), strings.Join(debian, " "), strings.Join(fedora, " "))
}

// Probes are what the libraries of any desktop program try: the system's log, and graphics cards.
func Probes() guard.Probes {
	return guard.Probes{Sockets: toolchain.SyslogSockets, Devices: toolchain.GraphicsDevices}
}
