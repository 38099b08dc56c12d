//go:build integration && linux

package unchanged_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// linkedHome makes a world whose home has a link out of it and one into the checkout. The function that it returns
// describes all that can be reached through the home.
func linkedHome(t *testing.T) (*world.World, func() []string) {
	w := world.Unprivileged(t)
	outside := w.Mkdir(w.Dir + "/disk/app")
	w.Write("scratch.yaml", "")
	for link, dir := range map[string]string{"~/deep/er/out": outside, "~/.config/inward": w.Mkdir("settings/app")} {
		w.Write(dir+"/config.json", world.Decoys[".config/app/config.json"])
		w.Symlink(dir, link)
	}
	before := w.Snapshot("scratch.yaml")
	listing := func() string { return w.Run("ls", "-l", "--full-time", outside).Stdout }
	outsideBefore := listing()
	return w, func() []string {
		if listing() != outsideBefore {
			return []string{outside}
		}
		return w.Changes(before)
	}
}

func checkRoutes(t *testing.T, first, last int) {
	routes, reached := compile(t, here+"routes.c"), 0
	guarded, changes := linkedHome(t)
	for seed := first; seed <= last; seed++ {
		control, controlChanges := linkedHome(t)
		read := control.Run(routes, strconv.Itoa(seed), control.Home).Expect(0).Stdout
		code := 0
		if strings.Contains(read, "decoy") || len(controlChanges()) > 0 {
			code, reached = 3, reached+1
		}
		args := []string{routes, strconv.Itoa(seed), guarded.Home}
		asSuite(guarded, "strict", args...).Expect(code).Lacks(`{"decoy`)
		for _, r := range []world.Result{asSuite(guarded, "standard", args...), asApp(t, guarded, args...)} {
			if code == 3 && r.Code == 0 { // the route ended at a look, which found nothing and is listed
				r.Expect(0, "at the real home found nothing")
			} else {
				r.Expect(code)
			}
			r.Lacks(`{"decoy`)
		}
		require.Empty(t, changes(), "seed %d", seed)
	}
	assert.Greater(t, reached, (last-first)/2)
}

func TestNoRouteToTheHomeIsMissed(t *testing.T) {
	t.Parallel()
	checkRoutes(t, 1, 12)
}

func TestAnAppsSharedMemoryGoesWithItsRootAndAnothersIsSpared(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		dir, err := os.MkdirTemp("/dev/shm", "scratchkit-test-")
		require.NoError(t, err)
		own, theirs := dir+"-own", dir+"-theirs"
		t.Cleanup(func() { _, _, _ = os.RemoveAll(dir), os.RemoveAll(own), os.Remove(theirs) })
		require.NoError(t, os.Chown(dir, w.UID, w.GID))
		w.Write(theirs, "theirs")

		for range 2 {
			asApp(t, w, "sh", "-ec", "mkdir "+own+"; echo >"+own+"/a; echo >>"+own+"/a").Expect(0)
			assert.NoDirExists(t, own)
		}
		w.Env["SCRATCH_KEEP"] = "1"
		asApp(t, w, "mkdir", own).Expect(0)
		assert.NoDirExists(t, own)
		delete(w.Env, "SCRATCH_KEEP")

		// The suite is not guarded, so what it puts in place of the app's entry is someone else's.
		asApp(t, w, "sh", "-ec", "echo >"+own+"; echo >>"+own).Expect(0)
		w.Write("scratch.yaml", strings.Replace(w.Read("scratch.yaml"), "{run:", "{suite: {isolate: false}, run:", 1))
		w.Scratch("run", "it", "--", "sh", "-ec", "rm "+own+"; echo theirs >"+own).Expect(0)
		assert.Equal(t, "theirs\n", w.Read(own))

		for _, script := range []string{"echo >" + theirs, "rm " + theirs, "echo >" + dir + "/new"} {
			asApp(t, w, "sh", "-c", script).Expect(3, "write "+dir)
		}
		assert.Equal(t, "theirs", w.Read(theirs))
		w.Run("sh", "-c", "echo >"+theirs).Expect(0)
		assert.Equal(t, "\n", w.Read(theirs))
	})
}

func TestAnAppMayDialTheAbstractSocketOnlyOfAnAppThatItNeeds(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Write("app.py", `import os, socket, sys
unix = socket.socket(socket.AF_UNIX)
getattr(unix, sys.argv[1])("\0" + sys.argv[2])
if sys.argv[1] == "bind":
    unix.listen()
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
while True:
    server.accept()[0].close()
`)
	w.Listen("unix", "@"+w.Dir+"/theirs")
	for name, code := range map[string]int{"/db": 0, "/theirs": 3} {
		const start = "ready: {tcp: true}, run: /usr/bin/python3 -I app.py "
		w.Write("scratch.yaml", "guard: kernel\napps:\n  db: {"+start+"bind "+w.Dir+"/db}\n"+
			"  web: {needs: [db], "+start+"connect "+w.Dir+name+"}\n")
		w.Scratch("run", "web", "--", "true").Expect(code)
	}
}
