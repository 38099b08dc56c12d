//go:build integration && soak && linux

package hook

import (
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestOtherToolchainsAreHooked(t *testing.T) {
	t.Parallel()
	for _, version := range world.OtherGos {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			goroot := world.InstallGo(t, version) + "/go"
			for _, w := range []*world.World{world.Unprivileged(t), world.New(t)} {
				w.Env["UNIT_GO"], w.Env["CGO_ENABLED"] = goroot+"/bin/go", "0"
				w.Env["GOCACHE"] = world.OtherGoCache(t, version)
				checkEveryFunction(t, w, goroot)
			}
		})
	}
}

func TestAToolchainInTheModuleCacheIsHooked(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		installed := w.Env["GOROOT"]
		w.Env["GOMODCACHE"] = w.Mkdir(w.Dir + "/mod")
		goroot := w.Mkdir(w.Dir + "/mod/golang.org/toolchain@v0.0.1-" + runtime.Version() + ".linux-" + runtime.GOARCH)
		w.Mount(installed, goroot, "", syscall.MS_BIND, "")
		w.Env["UNIT_GO"] = goroot + "/bin/go"
		checkEveryFunction(t, w, installed)

		w.Write("overlay.json", `{"Replace": {"`+goroot+`/src/os/file.go": ""}}`)
		w.Run(w.Env["UNIT_GO"], "list", "-overlay=overlay.json", "os").Expect(1, "GOMODCACHE")
	})
}

func TestTheAskerNeitherHidesNorMakesARace(t *testing.T) {
	t.Parallel()
	world.Need(t, "gcc")
	w := world.New(t)
	checkOut(w, "strict")
	r := guarded(t, w, goArgs(".", "TestRace|TestNoRace", "-race"))
	r.Expect(1, "--- FAIL: TestRace", "--- PASS: TestNoRace")
	assert.Equal(t, 1, strings.Count(r.Stdout, "WARNING: DATA RACE"))
}

func TestTheSlowerFirstBuildIsAnnouncedOnce(t *testing.T) {
	t.Parallel()
	const notice = "the first build at guard level hook is slower"
	w := world.New(t)
	checkOut(w, "strict")
	guarded(t, w, goArgs(".", "TestTrace")).Expect(0)
	w.Env["SCRATCH_BASE"] = w.Dir + "/second"
	guarded(t, w, goArgs(".", "TestTrace")).Expect(0).Lacks(notice) // a new overlay, but go has compiled the same

	// With -n, go compiles nothing.
	w.Env["SCRATCH_BASE"], w.Env["GOCACHE"] = w.Dir+"/third", w.Mkdir(w.Dir+"/cold")
	w.Scratch("test", "--", "-n", ".").Expect(0, notice)
	w.Scratch("test", "--", "-n", ".").Expect(0).Lacks(notice)
}
