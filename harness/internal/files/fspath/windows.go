package fspath

import (
	"path"
	"strings"
)

// This file holds the rules of Windows paths as plain string functions, so that they are tested on every system.

// windowsAbs is Abs by the rules of Windows. The result is clean, because Windows removes ".." before it looks at
// any link.
func windowsAbs(dir, name string) string {
	volume, rest := splitVolume(name)
	dirVolume, dirRest := splitVolume(dir)
	switch fromTop := strings.HasPrefix(rest, "/"); {
	case volume == "" && fromTop: // \x starts at the top of dir's drive
		volume = dirVolume
	case !fromTop && (volume == "" || isDrive(volume) && strings.EqualFold(volume, dirVolume)): // x and C:x
		volume, rest = dirVolume, dirRest+"/"+rest
	case !fromTop: // D:x, on a drive where a new process has no working directory
		rest = "/" + rest
	}
	return strings.ReplaceAll(volume+path.Clean(rest), "/", `\`)
}

// splitVolume splits off a drive or a network share, and returns both parts with forward slashes.
func splitVolume(name string) (volume, rest string) {
	name = strings.ReplaceAll(withoutDevicePrefix(name), `\`, "/")
	if len(name) >= 2 && isDrive(name[:2]) {
		return name[:2], name[2:]
	}
	if !strings.HasPrefix(name, "//") {
		return "", name
	}
	server, rest, _ := strings.Cut(name[2:], "/")
	share, rest, _ := strings.Cut(rest, "/")
	return "//" + server + "/" + share, "/" + rest
}

// withoutDevicePrefix turns \\?\C:\x into C:\x, and \\?\UNC\server\share into \\server\share. Rust's canonicalize and
// others report paths in the long form. A device that has no short form, such as a pipe, keeps a prefix.
func withoutDevicePrefix(name string) string {
	const size = len(`\\?\`)
	slashed := strings.ReplaceAll(name, `\`, "/")
	if len(name) < size || slashed[:size] != "//?/" && slashed[:size] != "//./" && name[:size] != `\??\` {
		return name
	}
	switch first, _, _ := strings.Cut(slashed[size:], "/"); {
	case isDrive(first):
		return name[size:]
	case strings.EqualFold(first, "UNC"):
		return `\` + name[size+len(first):]
	}
	return strings.Replace(name[:size], `\??\`, `\\?\`, 1) + name[size:]
}

func isDrive(text string) bool {
	return len(text) == 2 && text[1] == ':' && ('a' <= text[0] && text[0] <= 'z' || 'A' <= text[0] && text[0] <= 'Z')
}
