// Package environ builds the environment of apps and tests from nothing.
package environ

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// Vars is an environment.
type Vars map[string]string

// Caller is this process's own environment.
func Caller() Vars { return Parse(os.Environ()) }

// Parse reads NAME=value entries. The last of a name wins.
func Parse(entries []string) Vars {
	v := Vars{}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			if runtime.GOOS == "windows" {
				name = strings.ToUpper(name)
			}
			v[name] = value
		}
	}
	return v
}

// List returns sorted NAME=value entries.
func (v Vars) List() []string {
	list := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// Lookup finds a variable.
func (v Vars) Lookup(name string) (string, bool) {
	value, ok := v[name]
	return value, ok
}

// Name turns a name such as my-db into part of a variable, MY_DB.
func Name(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// Scratch makes a home and a temporary directory, and gives the variables that
// lead there. A nil account means the caller's.
func Scratch(home, tmp string, account *user.User) (Vars, error) {
	v := Layout(home, tmp, account)
	// Programs make the other directories themselves, as they must in a new account.
	for _, dir := range []string{home, tmp, v["XDG_RUNTIME_DIR"]} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("make the scratch home: %w", err)
		}
	}
	return v, nil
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
	locale := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		locale = "en_US.UTF-8"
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
		"PATH": os.Getenv("PATH"), "LANG": locale, "USER": name, "LOGNAME": name,
	}
	if runtime.GOOS == "windows" {
		v["USERNAME"] = name
		// Sockets and process creation fail without these.
		v.copyFromCaller([]string{"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT"})
	}
	return v
}

// Check reports the errors in `pass` and `env` that show without any value.
func Check(pass []string, env map[string]string) error {
	var errs []error
	for i, name := range pass {
		if !expand.IsName(name) {
			err := fmt.Errorf("%q is not the name of a variable", name)
			errs = append(errs, keyerr.At(err, "pass", strconv.Itoa(i)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		_, err := expand.Word(env[name], expand.AnyName)
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			err = fmt.Errorf("%q is not the name of a variable", name)
		case strings.ContainsRune(env[name], 0):
			err = errors.New("a variable cannot hold a zero byte")
		}
		errs = append(errs, keyerr.At(err, "env", name))
	}
	return errors.Join(errs...)
}

// Finish adds the toolchains' variables, then those passed from the caller,
// then env. An entry of env may use the others, and its own earlier value.
func (v Vars) Finish(kit toolchain.Kit, pass []string, env map[string]string) error {
	maps.Copy(v, kit.Env)
	v.copyFromCaller(pass)
	v.Prepend(kit.Path...)

	done, busy := Vars{}, map[string]bool{}
	var errs []error
	var resolve func(name string) (string, bool)
	resolve = func(name string) (string, bool) {
		text, set := env[name]
		if value, ok := done[name]; ok {
			return value, true
		} else if !set || busy[name] {
			return v.Lookup(name)
		}
		busy[name] = true
		value, err := expand.Word(text, resolve)
		done[name] = value
		errs = append(errs, keyerr.At(err, "env", name))
		return value, true
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		resolve(name)
	}
	maps.Copy(v, done)
	return errors.Join(errs...)
}

// Prepend puts directories at the front of PATH.
func (v Vars) Prepend(dirs ...string) {
	v["PATH"] = strings.Join(slices.Concat(dirs, filepath.SplitList(v["PATH"])), string(filepath.ListSeparator))
}

func (v Vars) copyFromCaller(names []string) {
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			v[name] = value
		}
	}
}
