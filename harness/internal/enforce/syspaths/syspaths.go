// Package syspaths lists the files and sockets that ordinary runtimes use on their own.
package syspaths

import (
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
