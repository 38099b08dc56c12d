package environ

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// system is a variable so that the rules of every system are tested on Linux.
var system = runtime.GOOS

// windowsVariables describe the machine and not the user. Sockets and process creation fail without the first five.
var windowsVariables = []string{
	"SystemRoot", "SystemDrive", "windir", "ComSpec", "PATHEXT",
	"ProgramFiles", "ProgramFiles(x86)", "ProgramW6432", "CommonProgramFiles", "CommonProgramFiles(x86)", "ProgramData",
	"OS", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS",
}

// Scratch makes a home and a temporary directory, and gives the variables that
// lead there. A nil account means the caller's.
func Scratch(home, tmp string, account *user.User) (Vars, error) {
	v := Layout(home, tmp, account)
	// Programs make the other directories themselves, as they must in a new account.
	dirs := []string{home, tmp, v["XDG_RUNTIME_DIR"]}
	if system == "windows" {
		dirs = append(dirs, v["APPDATA"], v["LOCALAPPDATA"]) // every account has these
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("make the scratch home: %w", err)
		}
	}
	// If $HOME has no such file, curl goes on to the home in the user database.
	f, err := os.OpenFile(filepath.Join(home, ".curlrc"), os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return nil, fmt.Errorf("make the scratch home: %w", err)
	}
	return v, f.Close()
}

// Layout is Scratch without making anything.
func Layout(home, tmp string, account *user.User) Vars {
	if account == nil {
		account = fspath.Account()
	}
	name := "user"
	if account != nil {
		name = account.Username
	}
	v := Vars{
		"HOME": home, "USERPROFILE": home,
		"XDG_CONFIG_HOME": filepath.Join(home, ".config"),
		"XDG_CACHE_HOME":  filepath.Join(home, ".cache"),
		"XDG_DATA_HOME":   filepath.Join(home, ".local", "share"),
		"XDG_STATE_HOME":  filepath.Join(home, ".local", "state"),
		"XDG_RUNTIME_DIR": filepath.Join(filepath.Dir(home), "xdg"),
		"APPDATA":         filepath.Join(home, "AppData", "Roaming"),
		"LOCALAPPDATA":    filepath.Join(home, "AppData", "Local"),
		"TMPDIR":          tmp, "TMP": tmp, "TEMP": tmp,
		"PATH": os.Getenv("PATH"), "LANG": "C.UTF-8",
		// Before version 15, PostgreSQL's clients take the home from the user database.
		"PGPASSFILE": filepath.Join(home, ".pgpass"), "PSQLRC": filepath.Join(home, ".psqlrc"),
	}
	switch system {
	case "darwin":
		v["LANG"] = "en_US.UTF-8"
		v["CFFIXED_USER_HOME"] = home // Foundation ignores HOME
	case "windows":
		if domain, short, ok := strings.Cut(name, `\`); ok {
			v["USERDOMAIN"], name = domain, short
		}
		v["USERNAME"] = name
		v["HOMEDRIVE"] = filepath.VolumeName(home)
		v["HOMEPATH"] = home[len(v["HOMEDRIVE"]):]
		v["PGPASSFILE"] = filepath.Join(v["APPDATA"], "postgresql", "pgpass.conf")
		v["PSQLRC"] = filepath.Join(v["APPDATA"], "postgresql", "psqlrc.conf")
		v.copyFromCaller(windowsVariables)
	}
	v["USER"], v["LOGNAME"] = name, name
	v.copyFromCaller([]string{"CI"}) // test runners change their verdicts by it
	return v
}
