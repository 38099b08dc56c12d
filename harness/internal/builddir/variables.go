package builddir

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// sessionVariables are the patterns of variables that differ between terminals or runs, and say nothing to a build.
var sessionVariables = []string{
	"_", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "WINDOW*", "TERM*", "TMUX*", "STY", "SSH_*", "GPG_TTY", "XDG_SESSION_*",
	"*_SESSION_ID", "*_WINDOW_ID", "GNOME_TERMINAL_*", "VSCODE_*", "DBUS_*", "INVOCATION_ID", "JOURNAL_STREAM",
	"SCRATCH_*", "MAGEFILE_*", "GITHUB_*",
}

// variables maps names to digests of their values, which may be secret.
type variables map[string]string

func digestVariables(env []string) variables {
	found := variables{}
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); !matchesAny(name, sessionVariables) {
			found[strings.ToValidUTF8(name, "?")] = fmt.Sprintf("%.4x", sha256.Sum256([]byte(value)))
		}
	}
	return found
}

// since names a variable that has changed, or returns "".
func (v variables) since(last variables) string {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(v)), slices.Sorted(maps.Keys(last))) {
		if v[name] != last[name] {
			return "the variable " + name + " has changed"
		}
	}
	return ""
}
