//go:build systems && linux

package systems

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
)

// guestNames are the other names of the guest program.
var guestNames = []string{"go", "arguments", "like-docker", "write-like-git"}

// A target says how to build for a system.
type target struct {
	os, arch string
	flags    []string
}

func (s target) goCommand(t *testing.T, dir, verb string, args ...string) {
	t.Helper()
	env := []string{"GOOS=" + s.os, "GOARCH=" + s.arch, "CGO_ENABLED=0"}
	must(t, dir, env, append(append([]string{"go", verb, "-ldflags=-w"}, s.flags...), args...)...)
}

// buildKit fills the directory that becomes [plan.Plan.Kit].
// A test binary holds the paths of its sources, so it is built in caseDir, where the cases will have their checkout.
func (s target) buildKit(t *testing.T, kit, caseDir string) {
	t.Helper()
	bin, exe := filepath.Join(kit, "bin")+"/", ""
	if s.os == "windows" {
		exe = ".exe"
	}
	s.goCommand(t, ".", "build", "-o", bin,
		"../../cmd/scratch", "../../../testdata/programs/testapp", "./testdata/guest")
	for _, name := range guestNames {
		require.NoError(t, os.Link(bin+"guest"+exe, bin+name+exe))
	}
	for _, dir := range []string{filepath.Join(kit, "checkout"), caseDir + plan.Checkout} {
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/checkout")))
	}
	s.goCommand(t, caseDir+plan.Checkout, "test", "-c", "-vet=off", "-o", filepath.Join(kit, "probe.test"))
}
