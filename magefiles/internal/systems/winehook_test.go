//go:build systems && linux

package systems

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// addWineHooks adds level hook to the kit in dir. It also adds the tests of package everysystem, with a kit of their
// own in which the stand-in for go finds their test binary.
func (s target) addWineHooks(t *testing.T, dir string) {
	t.Helper()
	_, replaced := s.hookOverlay(t)
	overlay := wineOverlay(t, "wine-hook-overlay", replaced)
	s.addHookedTest(t, dir+"/kit", dir+"/build", overlay, replaced)

	tests, kit := world.Repo("magefiles/internal/e2e/everysystem"), dir+"/kit/everysystem"
	s.goCommand(t, tests, "test", "-c", "-vet=off", "-tags=integration,soak", "-o", kit+"/bin/everysystem.exe")
	require.NoError(t, os.Link(dir+"/kit/bin/guest.exe", kit+"/bin/go.exe"))
	checkout := filepath.Join(dir, "core", plan.Checkout)
	require.NoError(t, os.CopyFS(checkout, os.DirFS(tests+"/testdata")))
	require.NoError(t, os.WriteFile(checkout+"/go.mod", []byte("module example.com/core\n\ngo 1.24\n"), 0o644))
	s.addHookedTest(t, kit, dir+"/core", overlay, replaced)
	// At level env it finds no judge, and so acts as a plain one.
	require.NoError(t, os.Link(kit+"/hooked.test", kit+"/probe.test"))
}
