package syspaths

import (
	"os"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// macTrees are to macOS what Trees are to Linux. Its /etc, /tmp and /var are links into /private. The Library in a
// home is part of that home.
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
