//go:build integration && linux

// Package adopt adds the toolkit to other repos in the ways that the README gives, offline.
package adopt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const command = world.Module + "/magefiles/cmd/scratch"

// A route serves the toolkit to a world, and returns the version to ask for.
type route func(*testing.T, *world.World) string

func fromGit(t *testing.T, w *world.World) string {
	offline(t, w)
	w.Write("~/.gitconfig", fmt.Sprintf("[url %q]\n\tinsteadOf = https://%s\n", "file://"+w.Clone(w.Dir+"/origin"),
		world.Module))
	w.Env["GOPRIVATE"] = world.Module
	return "main"
}

// zipVersion is new with every run: go keeps an index of each, and trusts that its files never change.
var zipVersion = fmt.Sprintf("v0.1.%d", time.Now().Unix())

func fromZip(t *testing.T, w *world.World) string {
	offline(t, w)
	proxy := world.Cached(t, "adopt-proxy", func(dir string) error {
		dir = filepath.Join(dir, world.Module, "@v")
		source := w.Copy(world.Repo(), w.Dir+"/source")
		var archive strings.Builder
		err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755),
			zip.CreateFromDir(&archive, module.Version{Path: world.Module, Version: zipVersion}, source))
		for name, text := range map[string]string{
			"list": zipVersion + "\n", zipVersion + ".info": `{"Version":"` + zipVersion + `"}`,
			zipVersion + ".mod": w.Read(source + "/go.mod"), zipVersion + ".zip": archive.String(),
		} {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
		return err
	})
	w.Env["GOPROXY"] = "file://" + proxy + "," + w.Env["GOPROXY"]
	return zipVersion
}

// offline gives the world a module cache that holds no toolkit from an earlier
// run. Its path stays the same, so that the dependencies are compiled only once.
func offline(t *testing.T, w *world.World) {
	w.Env["GOMODCACHE"] = world.Cached(t, fmt.Sprintf("adopt-modules-%d", w.UID), func(dir string) error {
		owner := filepath.Dir(world.Module)
		return errors.Join(os.Chown(dir, w.UID, w.GID), os.RemoveAll(filepath.Join(dir, owner)),
			os.RemoveAll(filepath.Join(dir, "cache/download", owner)), os.RemoveAll(filepath.Join(dir, "cache/vcs")))
	})
	w.Env["GOPROXY"], w.Env["GIT_ALLOW_PROTOCOL"] = world.ModProxy(t), "file"
	w.Env["GOFLAGS"] += " -modcacherw"
	w.CompileCopiesQuickly()
}

// install puts the command first on the world's PATH, as a user would get it.
func install(w *world.World, version string) string {
	w.Env["GOBIN"] = w.Dir + "/bin"
	w.Env["PATH"] = w.Env["GOBIN"] + ":" + w.Env["PATH"]
	w.Run("go", "install", command+"@"+version).Expect(0)
	return w.Env["GOBIN"] + "/scratch"
}

// follow runs the commands that init printed for mage, and returns all that they showed.
func follow(t *testing.T, w *world.World, init world.Result) (output string) {
	_, next, found := strings.Cut(init.Expect(0).Lacks("failed above").Stdout, "need scratchkit in go.mod:\n")
	require.True(t, found, init)
	next, _, _ = strings.Cut(next, "\n\n")
	for line := range strings.Lines(next) {
		output += w.Run("sh", "-c", line).Expect(0).Output()
	}
	return output
}
