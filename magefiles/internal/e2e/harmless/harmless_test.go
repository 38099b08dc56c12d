//go:build integration && linux

// Package harmless checks that the default policy fails no run for an access that harms nobody, and that the harmful
// access next to each stays refused.
package harmless

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func each(t *testing.T, test func(*testing.T, *world.World)) {
	t.Parallel()
	world.Each(t, test)
}

// suite runs a shell script as a test runner. keys are further settings of its section.
func suite(w *world.World, keys, script string) world.Result {
	w.Write("it.sh", script)
	w.Write("scratch.yaml", "test: {suites: {it: {run: sh -e it.sh, "+keys+"}}}\n")
	return w.Scratch("test", "it")
}

// job runs a shell script under the policy of apps.
func job(w *world.World, keys, script string) world.Result {
	w.Write("it.sh", script)
	w.Write("scratch.yaml", "apps: {it: {kind: job, run: sh -e $SCRATCH_REPO/it.sh, "+keys+"}}\n")
	return w.Scratch("run", "it", "--", "true")
}

func standard(w *world.World, script string) world.Result {
	return suite(w, "policy: standard", script)
}

func commit(t *testing.T, w *world.World, files string) {
	world.Need(t, "git")
	w.Run("sh", "-ec", "git init -q; git add "+files+"; git -c user.name=a -c user.email=a@b commit -qm a").Expect(0)
}

// unusedName returns a path in dir that only this test uses.
func unusedName(t *testing.T, dir string) string {
	path := filepath.Join(dir, "harmless-"+rand.Text())
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(path)) })
	return path
}

func TestALookInTheHomeReadsAsMissingAndAListingAboveTheCheckoutWorks(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		link := w.Symlink("/usr", "~/.shortcut")
		script := fmt.Sprintf(`for path in %[1]s/notes.txt %[1]s/.absent %[1]s/src/.myapp %[2]s/bin; do
				if test -e $path || test -r $path; then exit 7; fi
			done
			if readlink %[2]s; then exit 8; fi
			test "$(echo %[1]s/not*)" = %[1]s/notes.txt`, w.Home, link)
		w.Run("sh", "-ec", script).Expect(7)
		standard(w, script).Expect(0, ".absent")
		job(w, "", script).Expect(0)
		suite(w, "policy: strict, programs: {any: {run: <program> <rest>}}", script).Expect(3, "real home")

		standard(w, "cat "+w.Home+"/.absent || true").Expect(3, "real home")
		standard(w, "echo "+w.Home+"/.ssh/*").Expect(3, "real home").Lacks("id_ed25519")
	})
}

func TestNewFilesInTheMachinesTemporaryDirectoriesLastForOneRun(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
			first, second, old := unusedName(t, dir), unusedName(t, dir), unusedName(t, dir)
			script := fmt.Sprintf("mkdir -p %[1]s/a; echo 1 >%[1]s/a/f; mv %[1]s %[2]s; echo 2 >%[1]s; echo 3 >>%[1]s",
				first, second)
			standard(w, script).Expect(0)
			job(w, "", script).Expect(0)
			assert.NoFileExists(t, first)
			assert.NoDirExists(t, second)

			w.Run("sh", "-ec", fmt.Sprintf("mkdir %s; echo old >%[1]s/f", old)).Expect(0)
			standard(w, fmt.Sprintf("echo >%s/f || echo >%[1]s/g || rm -r %[1]s || true", old)).Expect(3, old+"/g")
			assert.Equal(t, "old\n", w.Read(old+"/f"))
		}
		suite(w, "policy: strict", "echo >"+unusedName(t, "/tmp")).Expect(3)
		w.AssertNothingLeft()
	})
}

func TestARunKeepsItsTemporaryFileFromAnotherAndLosesItWhenKilled(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		file := unusedName(t, "/tmp")
		first := w.Start("scratch", "exec", "--", "sh", "-ec", "echo first >"+file+"; echo written; exec sleep 600")
		first.WaitFor("written")
		standard(w, "echo second >"+file+" || rm "+file).Expect(3, file)
		assert.Equal(t, "first\n", w.Read(file))
		first.Signal(syscall.SIGKILL)
		world.Eventually(t, w.Left)
		assert.NoFileExists(t, file)
	})
}

func TestWhatARunLeftInTheCheckoutIsTheNextRunsOwnUntilTheUserTakesIt(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("node_modules/lib/index.js", "")
		commit(t, w, "node_modules")
		const script = `echo $$ >out.txt; rm -rf coverage; mkdir -p coverage/html; echo >coverage/html/a
			mkdir -p node_modules/.vite/new; echo >node_modules/.vite/new/f
			rm -rf node_modules/.vite/deps; mv node_modules/.vite/new node_modules/.vite/deps`
		for range 3 {
			standard(w, script).Expect(0).Lacks("allow")
		}
		job(w, "", "echo app >$SCRATCH_REPO/out.txt").Expect(0)
		suite(w, "policy: strict, allow: {create: [.]}", "echo >out.txt").Expect(3, "out.txt")

		w.Write("coverage/notes", "mine")
		standard(w, "echo >coverage/html/a").Expect(0)
		standard(w, "mv coverage gone || rm -rf coverage").Expect(3, "coverage/notes")
		assert.Equal(t, "mine", w.Read("coverage/notes"))

		w.Run("sh", "-ec", "touch -r out.txt stamp; echo own >out.txt; touch -r stamp out.txt").Expect(0)
		standard(w, "echo >out.txt").Expect(3, "out.txt", "remove it once")
		assert.Equal(t, "own\n", w.Read("out.txt"))

		standard(w, "echo golden >golden.txt").Expect(0)
		w.Run("git", "add", "golden.txt").Expect(0)
		standard(w, "echo >golden.txt").Expect(3, "golden.txt", "$TMPDIR").Lacks("t.TempDir")
	})
}

func TestAnAppMayChangeWhatItLeftInTheCheckout(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		for range 2 {
			job(w, "allow: {create: [.]}", "echo $$ >$SCRATCH_REPO/app.log").Expect(0)
		}
	})
}

const goTests = `package app

import (
	"net"
	"os"
	"os/exec"
	"testing"
)

func must(t *testing.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func TestSocket(t *testing.T) {
	l, err := net.Listen("unix", os.Getenv("SOCKET"))
	must(t, err)
	l.(*net.UnixListener).SetUnlinkOnClose(false)
	_, err = net.Dial("unix", os.Getenv("SOCKET"))
	must(t, err)
}

func TestLink(t *testing.T) {
	self, _ := os.Executable()
	link := t.TempDir() + "/tool"
	must(t, os.Link(self, link))
	must(t, exec.Command(link, "-test.run=^$").Run())
}

func TestLook(t *testing.T) { os.Stat(os.Getenv("REAL") + "/.pgpass") }

func TestMkdir(t *testing.T) { os.MkdirAll(os.Getenv("REAL")+"/.config/tool/state", 0o700) }
`

func TestAGoTestListensInTmpLinksItsBinaryAndIsNamedForALook(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		socket := unusedName(t, "/tmp")
		w.Files(map[string]string{
			"go.mod": "module app\n\ngo 1.24\n", "app_test.go": goTests,
			"scratch.yaml": fmt.Sprintf("test: {policy: standard, env: {SOCKET: %s, REAL: %s}}\n", socket, w.Home),
		})
		run := func(tests string) world.Result { return w.Scratch("test", "--", "-vet=off", "-run="+tests, ".") }
		run("Link").Expect(0)
		run("Socket|Look").Expect(0, "TestLook", ".pgpass")
		assert.NoFileExists(t, socket)
		run("Mkdir").Expect(3, "write "+w.Home+"/.config/tool/state", "t.TempDir")
	})
}

func TestAtLevelHookATestMayRemoveWhatNativeCodeCreated(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("it.py", "import ctypes, os\nctypes.CDLL(None).creat(b'native.txt', 0o600)\nos.remove('native.txt')\n")
		w.Write("scratch.yaml", "guard: hook\ntest: {suites: {it: {run: /usr/bin/python3 it.py, policy: standard}}}\n")
		w.Scratch("test", "it").Expect(0)
	})
}

func TestTheAdviceForASymlinkInTheCheckoutLetsTheTestReadIt(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Symlink(w.Write("~/secrets/app.env", "KEY=value"), ".env")
		standard(w, "cat .env").Expect(3, "allow: {read: [./.env]}").Lacks("KEY=value", "ignore")
		suite(w, "allow: {read: [./.env]}", "cat .env").Expect(0, "KEY=value")
	})
}

func TestTheBlockToPasteNamesThePolicyOfTheRun(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		suite(w, "policy: strict", "echo >"+w.Home+"/new").Expect(3).Lacks("policy: standard  # new")
		w.Scratch("test", "--policy", "standard", "it").Expect(3, "policy: standard  # new")
	})
}

func TestLearningWritesNoEntryForAHarmfulAccess(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		script := "cat " + w.Home + "/notes.txt || true"
		for _, policy := range []string{"standard", "strict"} {
			suite(w, "policy: "+policy, script).Expect(3)
			w.Scratch("test", "--learn", "--write", "it").Expect(3, "~/notes.txt")
			require.NotContains(t, w.Read("scratch.yaml"), "ignore")
			w.Scratch("test", "it").Expect(3, "notes.txt")
		}
		assert.Contains(t, w.Read("scratch.yaml"), "cat <rest>")
	})
}
