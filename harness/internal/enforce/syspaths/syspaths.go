// Package syspaths lists the files and sockets that ordinary runtimes use on their own.
//
// Of this repository it may import only fspath.
package syspaths

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Trees are the paths that hold system libraries and data. A test may read all that is in them.
var Trees = slices.Concat([]string{
	"/usr", "/lib", "/lib32", "/lib64", "/libx32", "/bin", "/sbin", "/nix/store", "/gnu/store",
	"/proc", "/sys", "/var/lib/ca-certificates", "/var/cache/fontconfig", "/var/db/timezone",
}, accountDatabases)

// Settings are the parts of /etc that libraries read, as patterns. The rest of
// /etc is the machine's own configuration, which a test should not depend on.
var Settings = []string{
	"ld.so.*", "ld-musl-*", "passwd", "group", "hosts", "host.conf", "hostname", "nsswitch.conf", "resolv.conf",
	"gai.conf", "mdns.allow", "netsvc.conf", "services", "protocols", "networks", "authselect", "userdb",
	"passwd.cache*", "group.cache*", "oslogin_passwd.cache", "oslogin_group.cache", "default/nss",
	"ssl", "pki", "ca-certificates*", "crypto-policies", "gnutls", "gcrypt",
	"localtime", "timezone", "zoneinfo", "locale.*", "terminfo", "inputrc", "fonts", "magic", "shells",
	"mime.types", "apache/mime.types", "apache2/mime.types", "httpd/mime.types", "httpd/conf/mime.types",
	"os-release", "lsb-release", "debian_version", "alpine-release", "selinux/config",
	"alternatives", "python*", "java*", "perl", "gitattributes",
}

// Devices may be read and written by anyone.
var Devices = []string{
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts",
}

// Shm is where shared memory lives.
const Shm = "/dev/shm"

// Readable reports whether a test may read a path outside the real home.
func Readable(file string) bool {
	return !Secret(file) &&
		(fspath.WithinAny(file, Trees) || Setting(file) || Device(file) || SharedMemory(file, true) ||
			ofThisSystem(file))
}

// Secret reports whether a path holds a process's environment or memory, which would reveal the caller's tokens.
func Secret(file string) bool {
	return strings.HasPrefix(file, "/proc/") && (path.Base(file) == "environ" || path.Base(file) == "mem")
}

// FontCache reports whether a path is one of fontconfig's files in the machine's cache, on Debian or Fedora.
// As root, any program that draws text refreshes them when they are out of date, and carries on if it cannot.
func FontCache(file string) bool {
	dir, name := path.Split(file)
	return (dir == "/var/cache/fontconfig/" || dir == "/usr/lib/fontconfig/cache/") &&
		(strings.Contains(name, ".cache-") || strings.HasPrefix(name, "CACHEDIR.TAG"))
}

// Setting reports whether a path lies within one of the Settings.
func Setting(file string) bool {
	rest, ok := inEtc(file)
	if !ok {
		return false
	}
	first, _, _ := strings.Cut(rest, "/")
	return slices.ContainsFunc(Settings, func(pattern string) bool {
		match, _ := path.Match(pattern, first)
		return match || pattern == rest
	})
}

// Device reports whether a path is one of the Devices.
func Device(file string) bool { return fspath.WithinAny(file, Devices) || macDevice(file) }

// SharedMemory reports whether a path is shared memory that may be written.
// A test may write only POSIX semaphores and Python's shared memory.
func SharedMemory(file string, test bool) bool {
	name, ok := strings.CutPrefix(file, Shm+"/")
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return ok && (!test || slices.ContainsFunc([]string{"sem.", "psm_", "pym-"}, hasPrefix))
}

// macTrees are the paths that hold system libraries and data on macOS. There, /etc, /tmp and /var are symlinks into
// /private. The Library in a home is part of that home.
var macTrees = []string{
	"/System", "/Library/Apple", "/Library/Frameworks", "/Library/Developer", "/Library/Python", "/Library/Java",
	"/Library/Fonts", "/Applications/Xcode.app", "/private/var/db/timezone", "/private/var/select",
	"/opt/homebrew/Cellar", "/opt/homebrew/opt", "/opt/homebrew/lib", "/opt/homebrew/share",
	"/opt/homebrew/etc/ca-certificates", "/opt/homebrew/etc/openssl@3", "/dev/fd",
}

// macDevice reports whether a path is a terminal or an open descriptor on macOS, where /dev/stderr leads to /dev/fd/2.
func macDevice(file string) bool {
	return fspath.System == "darwin" && (strings.HasPrefix(file, "/dev/ttys") || fspath.Below(file, "/dev/fd") ||
		fspath.Among(file, []string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}))
}

// ofThisSystem reports whether a path holds libraries or data that only macOS or Windows has.
func ofThisSystem(file string) bool {
	switch fspath.System {
	case "darwin":
		return fspath.WithinAny(file, macTrees)
	case "windows":
		return fspath.Within(file, os.Getenv("SystemRoot"))
	}
	return false
}

// inEtc returns the part of a path below /etc.
func inEtc(file string) (rest string, ok bool) {
	if fspath.System == "darwin" && fspath.Below(file, "/private") {
		file = file[len("/private"):]
	}
	if !fspath.Below(file, "/etc") {
		return "", false
	}
	return fspath.Key(file[len("/etc/"):]), true
}

// accountDatabases are what the modules of /etc/nsswitch.conf read to look up a user or a group. They are public, like
// /etc/passwd. Reading them is permitted, and not just refused quietly, so that a lookup gives the same answer as
// without the guard.
var accountDatabases = []string{
	// systemd
	"/run/systemd/userdb", "/run/systemd/dynamic-uid", "/run/systemd/machines", "/run/userdb", "/run/host/userdb",
	// sss
	"/var/lib/sss/mc",
	// extrausers
	"/var/lib/extrausers/passwd", "/var/lib/extrausers/group",
	// db
	"/var/lib/misc/passwd.db", "/var/lib/misc/group.db", "/var/lib/misc/protocols.db", "/var/lib/misc/services.db",
	"/var/db/passwd.db", "/var/db/group.db", "/var/db/protocols.db", "/var/db/services.db",
}

// nameServices are the sockets of the daemons that those modules ask, or the directories that hold them.
var nameServices = []string{
	"/run/nscd", "/var/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/run/systemd/machine",
	"/run/avahi-daemon", "/var/lib/sss/pipes", "/run/nslcd",
	"/run/samba/winbindd", "/run/winbindd", "/var/lib/samba/winbindd_privileged",
	"/run/authd.sock", "/run/kanidm-unixd/sock",
}

// NameService reports whether the C library tries a socket by itself when it looks up a user, a group or a host.
func NameService(socket string) bool { return fspath.WithinAny(socket, nameServices) }

// systemLogs are the sockets of syslog and of systemd's journal, on Linux, macOS and the BSDs.
var systemLogs = []string{
	"/dev/log", "/run/systemd/journal", "/var/run/systemd/journal",
	"/run/syslog", "/var/run/syslog", "/private/var/run/syslog", "/run/log", "/var/run/log", "/private/var/run/log",
}

// SystemLog reports whether a socket is one of the system log's.
func SystemLog(socket string) bool { return fspath.WithinAny(socket, systemLogs) }
