//go:build integration && linux

package converge

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAnAppRestartsIfAJobRewritesWhatItHasRead(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"source": "1", "gen/.keep": "", "scratch.yaml": `apps:
  bundle: {kind: job, run: cp source $SCRATCH_ROOT/code}
  pack: {kind: job, needs: [bundle], run: cp $BUNDLE_ROOT/code $SCRATCH_ROOT/code, snapshot: true}
  generate: {kind: job, needs: [pack], run: cp $PACK_ROOT/code gen/code, allow: {write: [gen]}}
  api: {needs: [generate], run: testapp}
  web:
    needs: [api]
    run: VERSION=$(cat gen/code) exec testapp
`})
		up(t, w)
		w.Scratch("down").Expect(0)
		s := up(t, w, "restore") // the snapshot must know what each job has read
		before := s.pids(t)
		w.Write("source", "2")
		up(t, w, "gen/code has changed, so it restarts")
		assert.Equal(t, "2", s["web"].get(t, "/env/VERSION"))
		assert.Equal(t, []string{"web"}, s.restarted(t, before))
		w.Scratch("up", "web", "-d").Expect(0).Lacks("has changed")
	})
}

func TestEnvFilesTemplatesAndDirectoriesAreFollowed(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{
			".env": "VERSION=1", "conf/kept": "", "conf/sub/dropped": "", "one": "", "site/page": "", "docs/page": "",
			"scratch.yaml": "apps: {web: {run: testapp, dir: site, env_file: .env, templates: {conf: conf, one: one}}}",
		})
		w.Spawn(world.Cmd{Args: []string{"scratch", "up", "web", "-d"}, Dir: w.Path("docs")}).Wait().Expect(0)
		require.NoError(t, os.RemoveAll(w.Path("docs"))) // as on a branch that lacks it
		w.Write(".env", "VERSION=2")
		web := up(t, w, "VERSION has changed")["web"]
		assert.Equal(t, "2", web.get(t, "/env/VERSION"))

		w.Write(web.Root+"/conf/by-hand", "")
		require.NoError(t, os.RemoveAll(w.Path("conf/sub")))
		edit(w, ", one: one", "")
		up(t, w)
		assert.NoDirExists(t, web.Root+"/conf/sub")
		assert.NoFileExists(t, web.Root+"/one")
		assert.FileExists(t, web.Root+"/conf/kept")
		assert.FileExists(t, web.Root+"/conf/by-hand")

		require.NoError(t, os.RemoveAll(w.Path("site")))
		w.Write("site/page", "")
		up(t, w, "its directory has changed")
		assert.FileExists(t, "/proc/"+web.get(t, "/pid")+"/cwd/page")
	})
}

func TestAServiceAndAJobFollowTheFilesThatTheyName(t *testing.T) {
	for _, level := range []string{"kernel", "env"} {
		t.Run(level, func(t *testing.T) {
			each(t, func(t *testing.T, w *world.World) {
				w.Env["SCRATCH_GUARD"] = level
				w.Files(map[string]string{"cache.conf": "maxmemory 1000000000", "scratch.yaml": `apps:
  cache: {use: redis, args: --include $SCRATCH_REPO/cache.conf}
  web: {kind: job, needs: [cache], run: sh seed.sh, snapshot: {inputs: [migrations]}}
`})
				s := up(t, w)
				w.Write("README", "no app reads this")
				w.Scratch("up", "web", "-d").Expect(0).Lacks("has changed")
				w.Write("cache.conf", "maxmemory 2000000000")
				w.Write("seed.sh", "echo run run >> $SCRATCH_ROOT/runs")
				up(t, w, "cache.conf has changed", "seed.sh has changed")
				assert.Equal(t, 3, s.runs(w, "web"))
				w.Scratch("exec", "cache", "--", "sh", "-c", "redis-cli -p $PORT config get maxmemory").
					Expect(0, "2000000000")
			})
		})
	}
}

func TestAnAppThatHadToBeKilledFailsItsRestart(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps: {web: {run: sh web.sh, stop: {grace: 50ms}}}")
		const saving = "(trap '' TERM; exec sleep 600) &\nuntil grep -q sleep /proc/$!/comm; do :; done\n"
		w.Write("web.sh", saving+program("1"))
		w.Scratch("run", "web", "--", "true").Expect(0, "did not stop within 50ms")
		w.Scratch("run", "web", "--", "scratch", "restart").Expect(4, "may have lost data")
		w.Scratch("up", "web", "-d").Expect(0)
		w.Write("web.sh", saving+program("2"))
		w.Scratch("up", "web", "-d").Expect(4, "may have lost data")
		w.Scratch("run", "web", "--reuse", "--", "testapp", "get", "/env/VERSION").Expect(0, "2")
	})
}
