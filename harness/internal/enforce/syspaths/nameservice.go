package syspaths

import "github.com/scratchkit/scratchkit/harness/internal/files/fspath"

// accountDatabases are what the modules of /etc/nsswitch.conf read to look up a user or a group. They are public, like
// /etc/passwd. Reading them is allowed, not just quiet, so that a look-up gives the same answer as without the guard.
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
