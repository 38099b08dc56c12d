//go:build integration && linux

package tools

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// frameworks checks out the module that uses Ginkgo and testscript, with a module cache that any user can read.
func frameworks(t *testing.T, w *world.World) {
	t.Helper()
	const module = "testdata/frameworks"
	sums, err := os.ReadFile(world.Repo(module, "go.sum"))
	require.NoError(t, err)
	name := fmt.Sprintf("frameworks-%.4x", sha256.Sum256(sums))
	w.Env["GOMODCACHE"] = world.CachedOnce(t, name, func(dir string) error {
		env := []string{"GOWORK=off", "GOFLAGS=-modcacherw", "GOMODCACHE=" + dir}
		return world.Host(world.Repo(module), env, "go", "list", "-deps", "-test", "./...")
	})
	w.Copy(module, ".")
	w.Env["STAND_IN"] = w.Home
	configure(w, "policy: standard", "pass: [STAND_IN]")
}

func TestReportsNameTheSpecOrScript(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		frameworks(t, w)
		if world.Level == "hook" {
			// Nothing would keep root's child go from making testscript's HOME, /no-home, on this machine.
			w.Run("rm", "scripts/testdata/go.txtar").Expect(0)
		}
		r := scratchTest(t, w, "--", "-v", "./...")
		r.Expect(3, `"the store starts a goroutine"`, `TestScripts  "builtin"`, "--- FAIL: TestScripts ")
		got := map[string]string{}
		for _, v := range r.Violations {
			got[filepath.Base(v.Target)] = v.Test + ": " + v.Case
		}
		want := map[string]string{
			"setup":       "TestSpecs: the store when it is empty [BeforeEach]",
			"direct":      "TestSpecs: the store when it is empty reads a file",
			"child":       "TestSpecs: the store starts a program",
			"goroutine":   "TestSpecs: the store starts a goroutine",
			"builtin":     "TestScripts: builtin",
			"program":     "TestScripts: program",
			"own-command": "TestScripts: own-command",
		}
		if world.Level == "hook" { // it does not see what other programs do
			delete(want, "child")
			delete(want, "program")
		}
		assert.Equal(t, want, got, "%s", r)
	})
}
