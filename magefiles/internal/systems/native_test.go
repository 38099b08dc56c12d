//go:build systems && linux

package systems

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// nativePlan prepares the core cases for this machine, and returns the directory that holds the kit.
func nativePlan(t *testing.T, cases []string) (p plan.Plan, dir string) {
	t.Helper()
	dir = publicDir(t)
	p = plan.Plan{Kit: dir + "/kit", Dir: dir + "/case", Passes: []plan.Pass{
		{UID: world.Nobody, Level: "kernel", Cases: cases}, {Level: "kernel", Cases: cases}, control,
	}}
	target{os: "linux", arch: runtime.GOARCH}.buildKit(t, p.Kit, p.Dir)
	return p, dir
}

func TestLikeDocker(t *testing.T) {
	t.Parallel()
	p, dir := nativePlan(t, coreAnd("is-like-docker", "closed-port", "doctor-check"))
	p.Passes = append(p.Passes, plan.Pass{Level: "kernel", Cases: []string{"other-user", "other-user-violation"}})
	writePlan(t, dir+"/plan", p)
	runSystem(t, p, p.Kit+"/bin/like-docker", p.Kit+"/bin/guest", dir+"/plan")
}

func TestOtherGo(t *testing.T) {
	t.Parallel()
	for _, version := range world.OtherGos {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p, dir := nativePlan(t, coreAnd("go-version"))
			installed, cache := world.InstallGo(t, version), world.OtherGoCache(t, version)
			require.NoError(t, os.Remove(p.Kit+"/bin/go"))
			p.Env = []string{"UNIT_GO=" + installed + "/bin/go", "GOCACHE=" + cache, "CGO_ENABLED=0"}
			writePlan(t, dir+"/plan", p)
			output := runSystem(t, p, p.Kit+"/bin/guest", dir+"/plan")
			require.Contains(t, output, "built with go"+version)
		})
	}
}
