//go:build linux

package world

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

const scratchPackage = "magefiles/cmd/scratch"

// OtherScratch is the absolute path of a scratch command to test in place of this checkout's, or "".
// With one built from an earlier commit, it shows that a test fails without its fix.
var OtherScratch = os.Getenv("SCRATCHKIT_TEST_SCRATCH")

// ScratchBin is the path of the scratch command. Once built, it is also on every world's PATH.
func ScratchBin(t testing.TB) string {
	t.Helper()
	return Program(t, scratchPackage)
}

// MageBin is the path of this repository's magefile, compiled.
func MageBin(t testing.TB) string {
	t.Helper()
	return built(t, "magefiles", "magefile", func(out string) error {
		return Host(repo, []string{buildFlags("")}, "go", "tool", "mage", "-compile", out)
	})
}

// Program builds a main package of this repository, such as "testdata/platform-server",
// once per process. Any user can run the result, which is on every world's PATH.
func Program(t testing.TB, pkg string) string {
	t.Helper()
	if pkg == scratchPackage && OtherScratch != "" {
		return built(t, "other/"+pkg, "scratch", func(out string) error {
			return Host("", nil, "install", OtherScratch, out)
		})
	}
	return built(t, pkg, filepath.Base(pkg), func(out string) error {
		return Host(Repo(pkg), []string{buildFlags(pkg)}, "go", "build", "-o", out, ".")
	})
}

// coverDir is where the scratch command writes its coverage, if that is wanted. Every user must be able to reach it.
var coverDir = os.Getenv("SCRATCHKIT_TEST_COVERDIR")

// buildFlags is the GOFLAGS setting with which a program of this repository is built.
func buildFlags(pkg string) string {
	flags := "GOFLAGS=-buildvcs=false -ldflags=-w"
	if pkg == scratchPackage && coverDir != "" {
		const variable = "github.com/scratchkit/scratchkit/harness/internal/process/reexec.coverDir"
		// CI gives the tests the same mode, so the profiles can be merged.
		flags += " -covermode=atomic -tags=covercopies" +
			" '-ldflags=-w -X " + variable + "=" + coverDir + "'"
	}
	return flags
}

// built keeps the output between runs, as go does not link again what is up to
// date. This process gets a hard link, which no later build can change.
func built(t testing.TB, pkg, name string, build func(out string) error) string {
	t.Helper()
	dependOnSources(t)
	own := filepath.Join(binDir(t), name)
	Cached(t, fmt.Sprintf("programs/%s-%.4x", name, sha256.Sum256([]byte(Repo(pkg)))), func(dir string) error {
		out := filepath.Join(dir, name)
		if err := build(out); err != nil {
			return err
		}
		return os.Link(out, own)
	})
	return own
}

// binDir is this process's folder of programs. Those of ended processes are removed.
func binDir(t testing.TB) string {
	t.Helper()
	own := strconv.Itoa(os.Getpid())
	return Cached(t, "bin", func(dir string) error {
		entries, err := os.ReadDir(dir)
		for _, e := range entries {
			pid, _ := strconv.Atoi(e.Name())
			if e.Name() == own || pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
			}
		}
		return errors.Join(err, os.Mkdir(filepath.Join(dir, own), 0o755))
	}) + "/" + own
}

// writeFile keeps forks out while the file is open: a child that held it would make running it fail with ETXTBSY.
func writeFile(path string, data []byte, mode fs.FileMode) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, data, mode)
}
