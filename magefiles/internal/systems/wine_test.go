//go:build systems && linux

package systems

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// wineEdits change Go's standard library where Wine 8 lacks a part of Windows 10. The toolkit's code is not changed.
var wineEdits = map[string][][2]string{
	// Wine has no ProcessPrng. SystemFunction036 is its older twin.
	"runtime/os_windows.go": {
		{
			"'b', 'c', 'r', 'y', 'p', 't', 'p', 'r', 'i', 'm', 'i', 't', 'i', 'v', 'e', 's'",
			"'a', 'd', 'v', 'a', 'p', 'i', '3', '2'",
		},
		{`"ProcessPrng\000"`, `"SystemFunction036\000"`},
	},
	"internal/syscall/windows/zsyscall_windows.go": {
		{`modbcryptprimitives.NewProc("ProcessPrng")`, `modadvapi32.NewProc("SystemFunction036")`},
	},
	// Wine refuses the newer way to delete a file with an error that Go does not expect.
	"internal/syscall/windows/at_windows.go": {{"var TestDeleteatFallback bool", "var TestDeleteatFallback = true"}},
	// Wine lacks one of the two options that Go sets on a UDP socket.
	"net/fd_windows.go": {{"windows.SIO_UDP_NETRESET", "syscall.SIO_UDP_CONNRESET"}},
	// Wine has no Unix sockets. No case dials the control socket, so a listener on loopback can stand in for it.
	"net/unixsock.go": {{
		"func ListenUnix(network string, laddr *UnixAddr) (*UnixListener, error) {",
		`func ListenUnix(network string, laddr *UnixAddr) (*UnixListener, error) {
			l, err := ListenTCP("tcp", &TCPAddr{IP: IPv4(127, 0, 0, 1)})
			if err != nil { return nil, err }
			return &UnixListener{fd: l.fd, path: laddr.Name}, nil
		}
		func listenUnixOnWindows(network string, laddr *UnixAddr) (*UnixListener, error) {`,
	}},
}

// wineOverlay returns a file for go's -overlay flag that makes wineEdits, on top of what another one replaces.
func wineOverlay(t *testing.T, name string, other map[string]string) string {
	t.Helper()
	goroot := goOutput(t, "env", "GOROOT")
	// The paths are part of the key of go's build cache, so they stay the same from run to run.
	dir := world.Cached(t, name, func(string) error { return nil })
	replace := map[string]string{}
	maps.Copy(replace, other)
	for name, edits := range wineEdits {
		source := filepath.Join(goroot, "src", name)
		data, err := os.ReadFile(cmp.Or(other[source], source))
		require.NoError(t, err)
		text := string(data)
		for _, edit := range edits {
			require.True(t, strings.Contains(text, edit[0]), "%s no longer holds %s", source, edit[0])
			text = strings.Replace(text, edit[0], edit[1], 1)
		}
		replace[source] = filepath.Join(dir, filepath.Base(name))
		require.NoError(t, os.WriteFile(replace[source], []byte(text), 0o644))
	}
	data, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(dir+"/overlay.json", data, 0o644))
	return dir + "/overlay.json"
}

func TestWine(t *testing.T) {
	t.Parallel()
	dir := publicDir(t)
	install(t, "wine", "wine64", "iproute2")
	windows := target{os: "windows", arch: "amd64", overlay: wineOverlay(t, "wine-overlay", nil)}
	windows.buildKit(t, dir+"/kit", dir+"/build")
	windows.addWineHooks(t, dir)
	windows.goCommand(t, world.Repo("harness/internal/stack/proof"), "test", "-c", "-vet=off",
		"-o", dir+"/kit/bin/proof.test.exe")

	p := plan.Plan{
		Kit: "Z:" + strings.ReplaceAll(dir, "/", `\`) + `\kit`, Dir: `C:\case`,
		Env: []string{`SYSTEMROOT=C:\windows`, `COMSPEC=C:\windows\system32\cmd.exe`, "PATHEXT=.COM;.EXE;.BAT;.CMD"},
	}
	onlyOnWindows := []string{
		"batch-arguments", "listed-batch-file", "starter-app", "backslashes", "log-access", "proof-paths",
		"doctor-check", "hook-accidents",
	}
	for _, pass := range []plan.Pass{
		{UID: world.Nobody, Level: "env", TestLevel: "hook", Cases: coreAnd(onlyOnWindows...)},
		{Level: "env", TestLevel: "hook", Cases: coreAnd("hook-accidents")},
	} {
		t.Run(fmt.Sprint("uid=", pass.UID), func(t *testing.T) {
			p.Passes = []plan.Pass{pass}
			p := withChosenCases(t, p)
			home := publicDir(t)
			writePlan(t, home+"/plan", p)
			must(t, "", nil, "chown", "-R", fmt.Sprint(pass.UID), home, dir)
			// The process namespace ends Wine's server with the run, and the network namespace has only loopback.
			script := fmt.Sprintf(`ip link set lo up; cd "$HOME"
				as_user="setpriv --reuid %d --regid %[1]d --clear-groups"
				$as_user wine winecfg -v win10
				$as_user wine "$0" plan`, pass.UID)
			runSystem(t, p, "env", "-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME="+home, "TMPDIR="+home,
				"WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=",
				// Debian's Wine has no preloader, so a heap at a random place can take an address that Windows needs.
				"setarch", "--addr-no-randomize",
				"unshare", "--net", "--pid", "--mount-proc", "--kill-child",
				"sh", "-ec", script, dir+"/kit/bin/guest.exe")
		})
	}
}
