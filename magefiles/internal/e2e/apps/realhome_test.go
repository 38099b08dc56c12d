//go:build integration && linux

package apps

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// otherNames are ways in which the directory disk becomes part of the real home.
var otherNames = map[string]func(w *world.World, disk string){
	"a link at top":    func(w *world.World, disk string) { w.Symlink(disk, "~/.local") },
	"a link in .local": func(w *world.World, disk string) { w.Symlink(disk, "~/.local/share/app") },
	"a relative link":  func(w *world.World, _ string) { w.Symlink("../disk", "~/.notes") },
	"XDG_DATA_HOME":    func(w *world.World, disk string) { w.Env["XDG_DATA_HOME"] = disk },
	"a linked XDG dir": func(w *world.World, disk string) { w.Env["XDG_STATE_HOME"] = w.Symlink(disk, w.Dir+"/s") },
	"home, mounted":    func(w *world.World, disk string) { w.Mount(w.Home, disk, "", syscall.MS_BIND, "") },
	"a part, mounted":  func(w *world.World, disk string) { w.Mount(w.Home+"/.aws", disk, "", syscall.MS_BIND, "") },
	"mounted inside":   func(w *world.World, disk string) { w.Mount(disk, w.Home+"/.aws", "", syscall.MS_BIND, "") },
}

func TestTheRealHomeIsKnownUnderAnyName(t *testing.T) {
	t.Parallel()
	for name, arrange := range otherNames {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world.World) {
				disk := w.Mkdir(w.Dir + "/disk")
				arrange(w, disk)
				w.Run("sh", "-ec", `mkdir "$0/data"; echo real > "$0/data/db"`, disk).Expect(0)

				app(w, "run: testapp", "homes: {data: "+disk+"/data}",
					`init: [[sh, -c, 'echo x > $FLEET_DATA_DIR/db']]`)
				suite(w, "true").Expect(3, `home "data"`, "inside the real home").Lacks("boot")

				app(w, "run: testapp", "init: [[cat, "+disk+"/data/db]]")
				suite(w, "true").Expect(3, disk+"/data/db", "real home")

				app(w, "run: testapp")
				inHome := []string{"SCRATCH_BASE=" + disk + "/base"}
				w.Do(world.Cmd{Args: []string{"scratch", "run", "web", "--", "true"}, Env: inHome}).
					Expect(2, "SCRATCH_BASE", "inside the real home")
				assert.Equal(t, "real\n", w.Run("cat", disk+"/data/db").Expect(0).Stdout)
				w.Run("test", "-e", disk+"/base").Expect(1)
				w.AssertNothingLeft()
			})
		})
	}
}

func TestAGivenRootIsRefusedThroughAndAboveASymlink(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Symlink(w.Mkdir(w.Dir+"/disk/local"), "~/.local")
		link := w.Symlink(w.Mkdir(w.Dir+"/vault"), "~/Documents/notes/2024/vault")
		for given, text := range map[string]string{
			"~/.local/share/app": "inside the real home",
			w.Dir + "/disk":      "above the real home",
			link + "/new":        "inside the real home",
		} {
			app(w, "run: testapp", "homes: {data: "+given+"}")
			suite(w, "true").Expect(3, text).Lacks("boot")
		}
		assert.NoDirExists(t, w.Dir+"/disk/local/share")
	})
}

func TestALinkFromTheHomeDoesNotClaimWhatIsNotTheUsers(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		library := w.Write(w.Dir+"/sdk/lib/library", "text")
		w.Env["PATH"] += ":" + w.Mkdir(w.Dir+"/sdk/bin")
		library += " " + w.Write(w.Dir+"/tools/node/lib/library", "text")
		w.Env["PATH"] += ":" + w.Mkdir(w.Dir+"/tools/node/bin")
		w.Symlink(w.Dir+"/tools", "~/tools")
		w.Env["XDG_CACHE_HOME"] = filepath.Dir(w.Dir)
		w.Checkout = w.Mkdir(w.Dir + "/work")
		w.Mkdir(".git")
		w.Env["XDG_CONFIG_HOME"] = w.Mkdir("config")
		w.Write("config/app.json", "{}")
		for name, target := range map[string]string{
			"tmp": filepath.Dir(w.Dir), "up": w.Dir, "top": "/", ".history": "/dev/null", "etc": "/etc/passwd",
			"sdk": w.Dir + "/sdk", "work": w.Checkout, ".config/work": w.Checkout + "/config",
		} {
			w.Symlink(target, "~/"+name)
		}
		w.Symlink(w.Mkdir(w.Dir+"/given"), "data")
		app(w, "run: testapp", "homes: {data: "+w.Dir+"/given}",
			"init: [[sh, -ec, 'cat scratch.yaml config/app.json /etc/passwd "+library+" > /dev/null']]")
		suite(w, "true").Expect(0)

		app(w, "run: testapp", "init: [[cat, "+w.Write(w.Dir+"/tools/token", "secret")+"]]")
		suite(w, "true").Expect(3, "real home")
	})
}

func TestAGivenRootIsRefusedWhereALinkLeadsIntoASystemFolder(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Mount("tmpfs", "/run", "tmpfs", 0, "mode=777")
		for name, dir := range map[string]string{".myapp": "/run/vendor/app", "disk": "/run/media/dev/disk"} {
			w.Run("sh", "-ec", `mkdir -p "$0"; echo real > "$0/db"`, dir).Expect(0)
			w.Symlink(dir, "~/"+name)
			app(w, "run: testapp", "homes: {data: "+dir+"}", `init: [[sh, -c, 'echo x > $FLEET_DATA_DIR/db']]`)
			suite(w, "true").Expect(3, "inside the real home")
			assert.Equal(t, "real\n", w.Run("cat", dir+"/db").Expect(0).Stdout)
		}
		app(w, "run: testapp", "init: [[cat, /run/vendor/app/db]]")
		suite(w, "true").Expect(0)
		app(w, "run: testapp", "init: [[cat, /run/media/dev/disk/db]]")
		suite(w, "true").Expect(3, "real home")
	})
}

func TestAShortcutToTheDiskOfTheCheckoutOrTheBaseLeavesItReadable(t *testing.T) {
	for _, holds := range []string{"checkout", "base"} {
		t.Run(holds, func(t *testing.T) {
			each(t, func(t *testing.T, w *world.World) {
				disk := w.Mkdir(w.Dir + "/disk")
				file, token := w.Write(disk+"/lib/f", "real"), w.Write(disk+"/state/token", "secret")
				link := w.Symlink(disk, "~/projects")
				w.Symlink(disk+"/state", "~/.config/linked")
				if holds == "base" {
					w.Env["SCRATCH_BASE"] = disk + "/vol"
				} else {
					w.Checkout = w.Mkdir(disk + "/a")
					w.Mkdir(".git")
				}
				for setting, code := range map[string]int{
					"init: [[cat, " + file + "]]":       0,
					"init: [[cat, " + link + "/lib/f]]": 3,
					"init: [[cat, " + token + "]]":      3,
					"init: [[rm, " + file + "]]":        3,
					"homes: {data: " + disk + "/lib}":   3,
				} {
					app(w, "run: testapp", setting)
					suite(w, "true").Expect(code)
				}
				assert.Equal(t, "real", w.Read(file))
			})
		})
	}
}
