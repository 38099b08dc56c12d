//go:build linux

package world

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// shared is the folder that outlives the tests, so that caches stay warm. It is safe to delete between runs.
var shared = sync.OnceValues(func() (string, error) {
	dir := fmt.Sprintf("%s/scratchkit-e2e-%d", tempDir(), os.Geteuid())
	if err := os.Mkdir(dir, 0o755); err != nil && !os.IsExist(err) {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode()&0o022 != 0 {
		return "", fmt.Errorf("%s is not a folder that only this user can write; remove it", dir)
	}
	return dir, nil
})

// Cached returns the named folder of the shared cache, which any user can read.
// The first caller in each process runs fill on it, while other processes wait;
// the folder may hold what an earlier run put there.
func Cached(t testing.TB, name string, fill func(dir string) error) string {
	t.Helper()
	once, _ := filled.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		top, err := shared()
		if err != nil {
			return "", err
		}
		dir := filepath.Join(top, name)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return "", err
		}
		lock, err := os.Create(dir + ".lock")
		if err != nil {
			return "", err
		}
		defer lock.Close()
		if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
			return "", err
		}
		return dir, fill(dir)
	}))
	dir, err := once.(func() (string, error))()
	if errors.Is(err, errOffline) {
		Skip(t, "prepare %s: %v", name, err)
	}
	require.NoError(t, err, "prepare %s", name)
	return dir
}

var filled sync.Map

// CachedOnce is Cached for a name that changes with the content: after fill has succeeded, no later run repeats it.
func CachedOnce(t testing.TB, name string, fill func(dir string) error) string {
	t.Helper()
	return Cached(t, name, func(dir string) error {
		if _, err := os.Stat(dir + "/.filled"); err == nil {
			return nil
		}
		if err := fill(dir); err != nil {
			return err
		}
		return os.WriteFile(dir+"/.filled", nil, 0o644)
	})
}

// UserCache returns a folder of the shared cache that the world's user owns.
func (w *World) UserCache(name string) string {
	w.t.Helper()
	return Cached(w.t, name+"-"+strconv.Itoa(w.UID), func(dir string) error { return os.Chown(dir, w.UID, w.GID) })
}

// Host runs a program in dir as the caller, in the caller's environment plus env.
// It is for preparing what tests use, and may reach the package registries.
func Host(dir string, env []string, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	return quietly(cmd)
}

func quietly(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, out)
	}
	return nil
}

var goEnv = sync.OnceValues(func() (env map[string]string, err error) {
	out, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPROXY", "GOROOT", "GOTOOLDIR").Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	return env, json.Unmarshal(out, &env)
})

// useGo lets the world's user run go offline. The caller uses its own caches;
// root's are private, so a dropped user gets a pair in the shared folder.
func (w *World) useGo() {
	w.t.Helper()
	caller, err := goEnv()
	require.NoError(w.t, err)
	w.Env["GOTOOLCHAIN"], w.Env["GOPROXY"], w.Env["GOSUMDB"] = "local", "off", "off"
	// Vet and debug information cost time, and few tests need either.
	w.Env["GOFLAGS"] = "-buildvcs=false -vet=off -ldflags=-w"
	// The time limit is part of the key of a cached test result, so no world gets a result from an earlier one.
	w.Env["GOFLAGS"] += fmt.Sprintf(" -timeout=10m0.%09ds", w.mark%1e9)
	w.Env["GOROOT"] = w.linkedGOROOT(caller["GOROOT"], caller["GOTOOLDIR"])
	w.Env["GOCACHE"], w.Env["GOMODCACHE"] = caller["GOCACHE"], caller["GOMODCACHE"]
	modules := modCache(w.t) // also fills the caller's
	if !w.dropped() {
		return
	}
	w.Env["GOMODCACHE"] = modules
	w.Env["GOCACHE"] = w.UserCache("build")
	w.WarmGoCache(commonStd)
	w.CompileCopiesQuickly()
}

// CompileCopiesQuickly turns off inlining and debug information for the toolkit and its dependencies, which saves a
// quarter of the time. It is for a world that cannot use the caller's compiled packages, as their paths differ.
func (w *World) CompileCopiesQuickly() {
	for _, host := range []string{"github.com", "golang.org", "gopkg.in"} {
		w.Env["GOFLAGS"] += " '-gcflags=" + host + "/...=-l -dwarf=false'"
	}
}

// ModProxy is a GOPROXY value that serves this repository's dependencies to any user, offline.
func ModProxy(t testing.TB) string {
	t.Helper()
	return "file://" + modCache(t) + "/cache/download"
}

func modCache(t testing.TB) string {
	t.Helper()
	return Cached(t, "modules", func(dir string) error {
		caller, err := goEnv()
		if err != nil {
			return err
		}
		// A copy, because go mod download may add to go.sum.
		for _, name := range []string{"go.mod", "go.sum"} {
			data, err := os.ReadFile(Repo(name))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
				return err
			}
		}
		if err := Host(dir, []string{"GOWORK=off"}, "go", "mod", "download"); err != nil {
			return err
		}
		proxy := "GOPROXY=file://" + caller["GOMODCACHE"] + "/cache/download," + caller["GOPROXY"]
		return Host(dir, []string{
			"GOWORK=off", "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOMODCACHE=" + dir + "/mod", proxy,
		}, "go", "mod", "download")
	}) + "/mod"
}
