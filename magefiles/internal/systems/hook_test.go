//go:build systems && linux

package systems

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func goOutput(t *testing.T, args ...string) string {
	t.Helper()
	cmd, complaints := exec.Command("go", args...), new(strings.Builder)
	cmd.Stderr = complaints
	out, err := cmd.Output()
	require.NoError(t, err, "go %s: %s", args, complaints)
	return strings.TrimSpace(string(out))
}

// hookOverlay returns the file for go's -overlay flag with which level hook builds tests, and what that replaces.
func (s target) hookOverlay(t *testing.T) (file string, replace map[string]string) {
	t.Helper()
	maker := world.Program(t, "harness/internal/enforce/overlay/testdata/make")
	goroot := goOutput(t, "env", "GOROOT")
	// The paths are part of the key of go's build cache, so they stay the same from run to run.
	dir := world.Cached(t, "hook-overlay-"+s.os+"-"+s.arch, func(dir string) error {
		return world.Host(dir, nil, "sh", "-ec", `list=$("$@"); cp "$list" overlay.json`, "sh",
			maker, dir, goroot, s.os, s.arch)
	})
	var list struct{ Replace map[string]string }
	data, err := os.ReadFile(dir + "/overlay.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &list))
	return dir + "/overlay.json", list.Replace
}

// addHookedTest adds to a kit the test binary for level hook. It also adds the sources that are replaced in it,
// because a run at that level makes its own overlay from them.
func (s target) addHookedTest(t *testing.T, kit, caseDir, overlay string, replaced map[string]string) {
	t.Helper()
	s.overlay = overlay
	s.goCommand(t, caseDir+plan.Checkout, "test", "-c", "-vet=off", "-o", filepath.Join(kit, "hooked.test"))
	goroot := goOutput(t, "env", "GOROOT")
	sources := slices.DeleteFunc(slices.Collect(maps.Keys(replaced)), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil // the overlay adds it
	})
	for _, path := range append(sources, goroot+"/VERSION") {
		must(t, "", nil, "install", "-D", "-m", "644", path, kit+strings.TrimPrefix(path, goroot))
	}
}
