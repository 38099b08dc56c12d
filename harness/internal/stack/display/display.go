// Package display describes a private X server and session bus: their commands, their files and the variables that
// lead to them. It starts no process.
package display

import (
	cryptorand "crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// screen is the width, height and colour depth.
const screen = "1280x800x24"

// Display is one X server and one bus. Both listen only on abstract sockets, which leave no file behind.
type Display struct {
	// Dir holds their files.
	Dir string

	number      int
	reservation io.Closer
	bus         string
}

// New reserves a display number, and makes dir with the servers' files. The caller must Close the result.
func New(dir string) (*Display, error) {
	d := &Display{Dir: dir, bus: "unix:abstract=scratchkit-bus-" + cryptorand.Text()}
	err := os.Mkdir(dir, 0o700)
	if err == nil {
		err = errors.Join(
			os.WriteFile(d.authorityFile(), newAuthority(), 0o600),
			os.WriteFile(d.busConfigFile(), fmt.Appendf(nil, busConfig, d.bus), 0o600))
	}
	if err != nil {
		return nil, err
	}
	if d.number, d.reservation, err = reserveNumber(); err != nil {
		return nil, err
	}
	return d, nil
}

// Close gives up the display number. The servers must have ended.
func (d *Display) Close() { d.reservation.Close() }

// Name is the value of DISPLAY.
func (d *Display) Name() string { return ":" + strconv.Itoa(d.number) }

func (d *Display) authorityFile() string { return filepath.Join(d.Dir, "Xauthority") }

func (d *Display) busConfigFile() string { return filepath.Join(d.Dir, "bus.conf") }

// Commands start the X server and the bus. Each prints one line on its standard output once it is ready.
func (d *Display) Commands() [][]string {
	xServer := []string{
		xProgram, d.Name(), "-screen", "0", screen, "-auth", d.authorityFile(), "-fbdir", d.Dir,
		// This also keeps it from writing a lock file in /tmp.
		"-displayfd", "1",
		// "unix" is the socket in /tmp/.X11-unix, and "local" the abstract one.
		"-nolisten", "tcp", "-nolisten", "unix", "-listen", "local",
		// Otherwise it starts afresh when its last client has gone, and drops one that is connecting.
		"-noreset",
		// No screen saver.
		"-s", "0",
	}
	return [][]string{xServer, {busProgram, "--nofork", "--print-address", "--config-file=" + d.busConfigFile()}}
}

// KeymapFiles are where the X server may put its compiled keymap, which it reads and removes at once.
// No setting moves that file.
func (d *Display) KeymapFiles() []string { return keymapFiles(d.number) }

func keymapFiles(number int) []string {
	name := fmt.Sprintf("server-%d.xkm", number)
	return []string{"/var/lib/xkb/" + name, "/tmp/" + name}
}

// busConfig names no folder of services, so the bus starts nothing: what a machine has installed cannot change a run,
// and no service holds the state of a home that has been reset. Its own account may connect, and so may root, whose
// suite may test an app that runs as another user.
const busConfig = `<busconfig>
  <type>session</type>
  <listen>%s</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow user="0"/>
    <allow send_destination="*" eavesdrop="true"/>
    <allow eavesdrop="true"/>
    <allow own="*"/>
  </policy>
  <limit name="max_message_unix_fds">253</limit>
  <limit name="max_match_rules_per_connection">50000</limit>
  <limit name="max_replies_per_connection">50000</limit>
</busconfig>
`

// newAuthority returns an Xauthority file with a new secret. Without one, any user could reach an abstract socket.
func newAuthority() []byte {
	const anyFamily, anyAddress, anyDisplay = 0xffff, "", ""
	secret := make([]byte, 16)
	cryptorand.Read(secret)
	file := binary.BigEndian.AppendUint16(nil, anyFamily)
	for _, field := range []string{anyAddress, anyDisplay, "MIT-MAGIC-COOKIE-1", string(secret)} {
		file = append(binary.BigEndian.AppendUint16(file, uint16(len(field))), field...)
	}
	return file
}

// IsAddress reports whether a variable says where a display or a session bus is.
func IsAddress(variable string) bool {
	return slices.Contains([]string{"DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "WAYLAND_DISPLAY"}, variable)
}

// Variables lead a program to this display and bus, even if its environment is the developer's own.
func (d *Display) Variables() map[string]string {
	return map[string]string{
		"DISPLAY": d.Name(), "XAUTHORITY": d.authorityFile(), "DBUS_SESSION_BUS_ADDRESS": d.bus,
		// Toolkits prefer Wayland. If its variable were unset, they would try the developer's usual socket.
		"WAYLAND_DISPLAY": "", "XDG_SESSION_TYPE": "x11", "GDK_BACKEND": "x11", "QT_QPA_PLATFORM": "xcb",
		// These would lead to the developer's session manager and accessibility bus.
		"SESSION_MANAGER": "", "AT_SPI_BUS_ADDRESS": "", "NO_AT_BRIDGE": "1", "GTK_A11Y": "none",
	}
}

// Settings make GLib do without the services of a desktop. They are for a program with a scratch home.
func Settings() map[string]string {
	return map[string]string{
		"GSETTINGS_BACKEND": "keyfile", "GIO_USE_VFS": "local", "GIO_USE_VOLUME_MONITOR": "unix",
		"GIO_USE_NETWORK_MONITOR": "netlink",
	}
}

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
func Probes() decision.Probes {
	return decision.Probes{Sockets: toolchain.SyslogSockets, Devices: toolchain.GraphicsDevices}
}

// Desktops, ssh and xvfb-run count up from a number below firstNumber. Some clients keep 6000 plus the number,
// which is the display's TCP port, in 16 bits.
const firstNumber, numberCount = 2000, 50000

// reserveNumber picks a display number that nobody uses, and keeps other runs off it until it is closed.
func reserveNumber() (int, io.Closer, error) {
	const tries = 100
	for range tries {
		number := firstNumber + rand.IntN(numberCount)
		if reservation, err := reserve(number); !errors.Is(err, syscall.EADDRINUSE) {
			return number, reservation, err
		}
	}
	return 0, nil, fmt.Errorf("%d display numbers were tried, and all are in use", tries)
}

// reserve fails with EADDRINUSE if a run or an X server has the number. Clients try the abstract socket first, so
// taking the number of a server that only has a socket file would take its clients too.
func reserve(number int) (io.Closer, error) {
	socket := fmt.Sprintf("/tmp/.X11-unix/X%d", number)
	files := append(keymapFiles(number), socket, fmt.Sprintf("/tmp/.X%d-lock", number))
	if slices.ContainsFunc(files, fspath.Exists) {
		return nil, syscall.EADDRINUSE
	}
	reservation, err := net.Listen("unix", fmt.Sprintf("@scratchkit-display-%d", number))
	if err != nil {
		return nil, fmt.Errorf("reserve a display number: %w", err)
	}
	trial, err := net.Listen("unix", "@"+socket)
	if err != nil {
		reservation.Close()
		return nil, fmt.Errorf("try a display's socket: %w", err)
	}
	trial.Close()
	return reservation, nil
}
