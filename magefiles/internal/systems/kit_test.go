//go:build systems && linux

package systems

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// guestNames are the other names of the guest program.
var guestNames = []string{"go", "arguments", "like-docker", "write-like-git"}

// A target says how to build for a system.
type target struct {
	os, arch string
	overlay  string // for go's flag -overlay
}

func (s target) runGo(dir, verb string, args ...string) error {
	env := []string{"GOOS=" + s.os, "GOARCH=" + s.arch, "CGO_ENABLED=0"}
	flags := []string{"-buildvcs=false", "-ldflags=-w", "-overlay=" + s.overlay}
	if s.os == "windows" {
		// Wine's overlays have go compile everything twice. An emulated kernel would lose more than this saves.
		flags = append(flags, "-gcflags=all=-l -dwarf=false")
	}
	return world.Host(dir, env, slices.Concat([]string{"go", verb}, flags, args)...)
}

func (s target) goCommand(t *testing.T, dir, verb string, args ...string) {
	t.Helper()
	require.NoError(t, s.runGo(dir, verb, args...))
}

// programs returns a directory with the programs of a kit, which are built once for all systems of a kind.
func (s target) programs(t *testing.T) string {
	t.Helper()
	name := fmt.Sprintf("systems-%s-%s-%.4x", s.os, s.arch, sha256.Sum256([]byte(world.Repo())))
	return world.Cached(t, name, func(dir string) error {
		return s.runGo(".", "build", "-o", dir+"/",
			"../../cmd/scratch", "../../../testdata/programs/testapp", "./testdata/guest")
	})
}

// buildKit fills the directory that becomes [plan.Plan.Kit].
// A test binary holds the paths of its sources, so it is built in caseDir, where the cases will have their checkout.
func (s target) buildKit(t *testing.T, kit, caseDir string) {
	t.Helper()
	bin, exe := filepath.Join(kit, "bin")+"/", ""
	if s.os == "windows" {
		exe = ".exe"
	}
	require.NoError(t, os.CopyFS(bin, os.DirFS(s.programs(t))))
	if world.OtherScratch != "" {
		must(t, "", nil, "install", world.OtherScratch, bin+"scratch"+exe)
	}
	for _, name := range guestNames {
		require.NoError(t, os.Link(bin+"guest"+exe, bin+name+exe))
	}
	for _, dir := range []string{filepath.Join(kit, "checkout"), caseDir + plan.Checkout} {
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/checkout")))
	}
	s.goCommand(t, caseDir+plan.Checkout, "test", "-c", "-vet=off", "-o", filepath.Join(kit, "probe.test"))
}
