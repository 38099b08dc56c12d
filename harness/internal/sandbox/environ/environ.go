// Package environ builds the environment variables of apps and tests. It starts from an empty environment, so nothing
// of the caller's is inherited by accident.
//
// It may import binaries, expand, toolchain, and the packages in event and files.
package environ

import (
	"crypto/rand"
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

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/binaries"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// Vars holds environment variables by name.
type Vars map[string]string

// Caller is this process's own environment.
func Caller() Vars { return Parse(os.Environ()) }

// Parse reads NAME=value entries. If a name is repeated, its last entry wins.
func Parse(entries []string) Vars {
	v := Vars{}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			v[Key(name)] = value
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

// Lookup returns the value of a variable, and whether it is set.
func (v Vars) Lookup(name string) (string, bool) {
	value, ok := v[name]
	if !ok {
		value, ok = v[Key(name)]
	}
	return value, ok
}

// Key returns a name as Vars stores it. That is upper case on Windows, which ignores the case of names.
func Key(name string) string {
	if system == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// Name turns a name such as my-db into part of an environment variable's name, MY_DB.
func Name(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// Check reports the errors in `pass` and `env` that can be found without the value of any variable.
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

// WithDefaults returns env with those of the defaults that neither env nor given has. It does not change env.
func WithDefaults(env, defaults map[string]string, given expand.Lookup) map[string]string {
	if len(defaults) == 0 {
		return env
	}
	all := maps.Clone(defaults)
	maps.DeleteFunc(all, func(name, _ string) bool {
		_, isGiven := given(name)
		return isGiven
	})
	const shortestSecret = 12 // a dotenv file mixes secrets with settings such as "localhost"
	for name, value := range all {
		if len(value) >= shortestSecret {
			mask.Add(name, strings.ReplaceAll(value, "$$", "$"))
		}
	}
	maps.Copy(all, env)
	return all
}

// Finish adds the toolchains' variables, then those passed from the caller,
// then env. An entry of env may use the others, and its own earlier value.
// From then on, the values that were passed are masked in the output of this process.
func (v Vars) Finish(kit toolchain.Kit, pass []string, env map[string]string) error {
	maps.Copy(v, kit.Env)
	v.copyFromCaller(pass)
	for _, name := range pass {
		mask.Add(name, os.Getenv(name))
	}
	v.Prepend(kit.Path...)

	spelling := map[string]string{}
	for name := range env {
		spelling[Key(name)] = name
	}
	done, busy := Vars{}, map[string]bool{}
	var errs []error
	var resolve func(name string) (string, bool)
	resolve = func(name string) (string, bool) {
		key := Key(name)
		written, set := spelling[key]
		if value, ok := done[key]; ok {
			return value, true
		} else if !set || busy[key] {
			return v.Lookup(name)
		}
		busy[key] = true
		lacksItself := false
		value, err := expand.Word(env[written], func(used string) (string, bool) {
			value, ok := resolve(used)
			lacksItself = lacksItself || !ok && Key(used) == key
			return value, ok
		})
		if lacksItself && !slices.Contains(pass, written) && (err != nil || os.Getenv(written) != "") {
			err = notPassedError{&expand.UnknownError{Name: written}}
		}
		done[key] = value
		errs = append(errs, keyerr.At(err, "env", written))
		return value, true
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		resolve(name)
	}
	maps.Copy(v, done)
	return errors.Join(errs...)
}

// A notPassedError is an entry of env that uses its own name, as in FOO: ${FOO:-x}, to read the caller's environment
// variable. Only `pass` brings that variable into the run.
type notPassedError struct{ unknown *expand.UnknownError }

func (e notPassedError) Unwrap() error { return e.unknown }

func (e notPassedError) Error() string {
	return fmt.Sprintf("$%s does not read your own %[1]s; to use yours, list %[1]s in pass, "+
		"or else write the value without it", e.unknown.Name)
}

// Prepend puts directories at the front of PATH.
func (v Vars) Prepend(dirs ...string) {
	v["PATH"] = strings.Join(slices.Concat(dirs, filepath.SplitList(v["PATH"])), string(filepath.ListSeparator))
}

func (v Vars) copyFromCaller(names []string) {
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			v[Key(name)] = value
		}
	}
}

// system is a variable so that the rules of every system are tested on Linux.
var system = runtime.GOOS

// windowsVariables describe the machine and not the user. Sockets and process creation fail without the first five.
var windowsVariables = []string{
	"SystemRoot", "SystemDrive", "windir", "ComSpec", "PATHEXT",
	"ProgramFiles", "ProgramFiles(x86)", "ProgramW6432", "CommonProgramFiles", "CommonProgramFiles(x86)", "ProgramData",
	"OS", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS",
}

// Scratch makes a home and a temporary directory, and returns the environment variables that point to them. A nil
// account means the caller's.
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

// Layout returns the same environment variables as Scratch, but makes no directory.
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
	v.copyFromCaller([]string{"CI"}) // test runners behave differently when it is set
	return v
}

// SavedGoSettings reads what `go env -w` wrote for the caller.
func SavedGoSettings() Vars {
	file := os.Getenv("GOENV")
	if dir, err := os.UserConfigDir(); file == "" && err == nil {
		file = filepath.Join(dir, "go", "env")
	}
	if file == "off" {
		return nil
	}
	data, _ := os.ReadFile(file) // most users have none
	return Parse(strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' }))
}

// goBuildSettings are the caller's environment variables that say how to build, and hold no secret.
const goBuildSettings = `
	GOROOT GOPATH GOCACHE GOCACHEPROG GOMODCACHE GOTMPDIR GOFLAGS GOWORK GOTOOLCHAIN
	GO111MODULE GOEXPERIMENT GOFIPS140 GOMAXPROCS
	GOOS GOARCH GO386 GOAMD64 GOARM GOARM64 GOMIPS GOMIPS64 GOPPC64 GORISCV64 GOWASM GO_EXTLINK_ENABLED
	AR CC CXX FC GCCGO PKG_CONFIG PKG_CONFIG_PATH PKG_CONFIG_LIBDIR CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH
	LD_LIBRARY_PATH SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET`

func isGoBuildSetting(name string) bool {
	return slices.Contains(strings.Fields(goBuildSettings), name) || slices.ContainsFunc(
		[]string{"CGO_", "NIX_CC", "NIX_BINTOOLS", "NIX_CFLAGS", "NIX_LDFLAGS", "NIX_HARDENING"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// GoBuildSettings returns the settings that tell go how to build, from the caller's environment or else from `go env
// -w`.
func GoBuildSettings() Vars {
	vars := Vars{}
	for _, settings := range []Vars{SavedGoSettings(), Caller()} {
		for name, value := range settings {
			if name == "GOFLAGS" {
				value = binaries.WithoutFlag(value)
			}
			if value != "" && isGoBuildSetting(name) {
				vars[name] = value
			}
		}
	}
	return vars
}

// GoSettingsForChildren returns the build settings for a go that tests or a suite start: the caller's, except where go
// finds or writes its files. With other settings it would build other code, and miss the caller's build cache.
func GoSettingsForChildren() Vars {
	vars := GoBuildSettings()
	for _, place := range []string{"GOROOT", "GOPATH", "GOCACHE", "GOCACHEPROG", "GOMODCACHE", "GOTMPDIR"} {
		delete(vars, place)
	}
	return vars
}

// DisableGoTestCache makes go run every test, for tests that depend on a server, which go cannot know of. It changes
// two environment variables, because a Makefile may replace one of them.
func (v Vars) DisableGoTestCache() {
	v["GOFLAGS"] = strings.TrimSpace("-count=1 " + v["GOFLAGS"]) // a later -count still wins
	// GODEBUG is part of the key of every test result, and of no build's. Programs ignore a setting that is unknown.
	v["GODEBUG"] = strings.TrimSuffix("scratchrun="+rand.Text()+","+v["GODEBUG"], ",")
}
