//go:build integration && linux

package apps

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// reporting makes web answer its paths endpoint with reply, in which variables expand.
func reporting(w *world.World, reply string, more ...string) {
	w.Write("paths.json", reply)
	app(w, append(more, "run: testapp", "paths: /file/paths.json", "templates: {paths.json: paths.json}",
		"suite: echo the suite ran")...)
}

func TestAHomeInTheRealHomeAbortsBeforeAnythingStarts(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		link := w.Symlink(w.Path("~/.fleet"), w.Dir+"/innocent")
		for value, message := range map[string]string{
			"~/.fleet/vaults": w.Home + "/.fleet/vaults, inside the real home",
			w.Home:            w.Home + ", inside the real home",
			link + "/new":     w.Home + "/.fleet/new, inside the real home",
			w.Dir:             w.Dir + ", above the real home",
		} {
			app(w, "build: touch built", "run: testapp", "suite: touch tested", `homes: {vaults: "`+value+`"}`)
			before := w.Snapshot()
			for _, door := range doors {
				w.Run(door.args(t, "run", "web")...).Expect(3, `home "vaults" is `+message).Lacks("web: root")
			}
			w.AssertUnchanged(before)
		}
		w.AssertNothingLeft()
	})
}

func TestTheAccountsHomeIsRealWhateverHOMESays(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Env["HOME"] = w.Mkdir(w.Dir + "/elsewhere")
		app(w, "run: testapp", "homes: {vaults: "+w.Home+"/.fleet/vaults}")
		suite(w, "true").Expect(0)
		w.StandInAccount()
		suite(w, "true").Expect(3, `home "vaults"`, "inside the real home")
	})
}

func TestAServerThatIgnoresItsVariableFailsAfterBoot(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		reporting(w, `{"paths": {"vaults": "`+w.Home+`/.fleet/vaults", "models": "`+w.Home+
			`/models", "logs": "$FLEET_LOGS_DIR"}}`,
			"homes: {vaults: scratch, models: shared, logs: ./var/log}")
		for _, door := range doors {
			w.Run(door.args(t, "run", "web")...).Expect(3, "web: boot",
				`web: home "vaults" is `+w.Home+
					"/.fleet/vaults, inside the real home; the app must honour FLEET_VAULTS_DIR",
				`web: home "models" is `+w.Home+"/models",
			).Lacks("the suite ran", `"logs"`)
		}
		w.AssertNothingLeft()
	})
}

func TestTheProofFailsOnEveryWayOut(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Symlink(w.Path("~/.fleet"), "fixture/out")
		for name, c := range map[string]struct{ reply, message string }{
			"outside every root": {
				`{"paths": {"a": "` + w.Tmp + `/a"}}`, `path "a" is ` + w.Tmp + "/a, outside every root",
			},
			"a fixture's link": {
				`{"paths": {"a": "$SCRATCH_ROOT/data/out/new"}}`,
				"leads to " + w.Home + "/.fleet/new, inside the real home",
			},
			"dots after a link": {`{"paths": {"a": "$SCRATCH_ROOT/data/out/../x"}}`, "leads to " + w.Home + "/x"},
			"a sibling":         {`{"paths": {"a": "${SCRATCH_ROOT}2/a"}}`, "2/a, outside every root"},
			"a relative path":   {`{"db": "data/app.db"}`, "leads to " + w.Checkout + "/data/app.db"},
			"an empty reply":    {``, "the reply is empty"},
			"no paths":          {`{"paths": {}}`, "reports no paths"},
			"a broken reply":    {`{"paths": {"a": "$SCRATCH_ROOT"`, "not a JSON object"},
			"a page":            {`<html></html>`, "not a JSON object"},
			"a forgotten home":  {`{"paths": {"a": "$SCRATCH_ROOT/a"}}`, `no path in home "vaults"`},
			"a repeated JSON key": {
				`{"paths": {"a": "` + w.Tmp + `", "a": "$FLEET_VAULTS_DIR"}}`, "outside every root",
			},
		} {
			t.Run(name, func(t *testing.T) {
				w := w.For(t)
				reporting(w, c.reply, "fixtures: {data: fixture}", "homes: {vaults: scratch}")
				w.Scratch("run", "web").Expect(3, c.message).Lacks("the suite ran")
			})
		}
		app(w, "run: testapp", "paths: /file/missing")
		suite(w, "true").Expect(3, "status 500")
		w.AssertNothingLeft()
	})
}

func TestTheProofRunsAgainAfterARestartAndAfterTheSuite(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("paths.json", `{"paths": {"a": "$SCRATCH_ROOT/a"}}`)
		app(w, "run: testapp", "paths: /file/paths.json", "templates: {paths.json: paths.json}")
		leak := "ln -s " + w.Path("~/.fleet") + ` "$SCRATCH_ROOT/a"; `
		before := w.Snapshot()
		suite(w, "scratch restart").Expect(0)
		suite(w, leak+"exit 1").Expect(3, "inside the real home")
		// The suite ignores the failure and removes its cause.
		suite(w, leak+`scratch restart || echo "restart gave $?"; rm "$SCRATCH_ROOT/a"`).Expect(3, "restart gave 3")
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}

func TestAGivenRootIsProvenAndNeverDeleted(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		kept := w.Write(w.Dir+"/given/kept", "mine")
		reporting(w, `{"data": "$FLEET_DATA_DIR/new", "docs": "https://example.com/docs"}`,
			"homes: {data: "+w.Dir+"/given}", "init: [touch $FLEET_DATA_DIR/new]")
		w.Scratch("run", "web").Expect(0, "given root")
		w.Scratch("sweep", "--all").Expect(0)
		assert.FileExists(t, kept)
		assert.FileExists(t, w.Dir+"/given/new")
	})
}

func TestABaseBehindALinkRaisesNoFalseAlarm(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		link := w.Symlink(w.Dir, w.Dir+"/link")
		w.Env["SCRATCH_BASE"], w.Env["TMPDIR"] = link+"/b", link+"/t"
		reporting(w, `{"paths": ["$FLEET_DATA_DIR", "$TMPDIR/later", "~/.config"]}`, "homes: {data: shared}",
			"init: [touch $TMPDIR/x $FLEET_DATA_DIR/x]")
		w.Scratch("run", "web").Expect(0, "3 paths proven")
		w.AssertNothingLeft()
	})
}

func TestARunWithNeitherEndpointNorGuardSaysSo(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		app(w, "run: testapp", "guard: env")
		suite(w, "true").Expect(0, "isolation was not proven")
	})
}
