// Package environ builds the environment of apps and tests from nothing.
package environ

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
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

// Lookup finds a variable.
func (v Vars) Lookup(name string) (string, bool) {
	value, ok := v[name]
	if !ok {
		value, ok = v[Key(name)]
	}
	return value, ok
}

// Key is how Vars spells a name. Windows ignores the case of names.
func Key(name string) string {
	if system == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// Name turns a name such as my-db into part of a variable, MY_DB.
func Name(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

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
		value, err := expand.Word(env[written], resolve)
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
