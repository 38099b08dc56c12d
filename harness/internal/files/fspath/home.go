package fspath

import (
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Account is the caller's entry in the user database, or nil.
var Account = sync.OnceValue(func() *user.User {
	// user.Current falls back to $HOME in a build without cgo.
	lookup := func() (*user.User, error) { return user.LookupId(strconv.Itoa(os.Getuid())) }
	if runtime.GOOS == "windows" {
		lookup = user.Current
	}
	u, err := lookup()
	if err != nil {
		return nil
	}
	return u
})

// Home returns the directory that ~ means to the caller, or "" if there is none.
func Home() string {
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return filepath.Clean(home)
	}
	if u := Account(); u != nil {
		return u.HomeDir
	}
	return ""
}

// RealHomes are the caller's $HOME and the account's home, resolved, and the other paths at which they are mounted.
// HomeParts adds the parts of those homes that lie elsewhere.
func RealHomes() []string {
	homes, mounts := namedHomes(), readMounts()
	for _, home := range slices.Clone(homes) {
		for _, other := range mounts.otherNames(home) {
			if other.Name == home && !slices.Contains(homes, other.Path) {
				homes = append(homes, other.Path)
			}
		}
	}
	return homes
}

func namedHomes() []string {
	candidates := []string{Home()}
	if u := Account(); u != nil {
		candidates = append(candidates, u.HomeDir)
	}
	var homes []string
	for _, home := range candidates {
		// "/" and /nonexistent mean that the account has no home.
		if !filepath.IsAbs(home) || home == "/nonexistent" {
			continue
		}
		home = Resolve(home)
		if filepath.Dir(home) != home && !slices.Contains(homes, home) {
			homes = append(homes, home)
		}
	}
	return homes
}

// Tilde replaces a leading ~ with home, and ~name with that account's home.
func Tilde(path, home string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, rest, _ := strings.Cut(filepath.ToSlash(path[1:]), "/")
	if name != "" {
		u, err := user.Lookup(name)
		if err != nil {
			return path
		}
		home = u.HomeDir
	}
	if rest == "" {
		return home
	}
	return home + separator + rest
}

// Checkout returns the top of the git work tree that holds dir, or dir if there is none. A work tree that holds a
// home does not count: many people keep their dotfiles in one.
func Checkout(dir string, homes []string) string {
	if top := Upward(dir, ".git"); top != "" && !AboveAny(top, homes) {
		return top
	}
	return dir
}

// WorkDir resolves a directory that is given relative to the working directory, and checks that it can be entered.
func WorkDir(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	_, err = os.Stat(abs + separator + ".")
	return Resolve(abs), err
}
