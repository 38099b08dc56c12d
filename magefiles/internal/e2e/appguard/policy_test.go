//go:build integration && linux

package appguard_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestOrdinaryLifeIsQuiet(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		outside := w.Write(w.Tmp+"/dictionary", "words\n")
		configure(t, w, app("web", "ports: [admin]", "homes: {models: shared}",
			"run: puppet serve read scratch.yaml read "+outside+
				" write $HOME/a write $TMPDIR/b write $FLEET_MODELS_DIR/c write /dev/null"+
				" bind 127.0.0.1:0 bind 127.0.0.1:$PORT_ADMIN bind $TMPDIR/s.sock"))
		p, _ := up(t, w, world.Cmd{})
		p.WaitFor("isolation proven by the kernel guard")
		world.Eventually(t, func() error { return count(p.SoFar().Output(), ": ok", 9) })
		p.SoFar().Lacks(": refused", "violation", "exception")
	})
}

func TestAllowGrantsOnlyWhatItNamesAndIsListed(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		foreign, other := w.Listen("tcp", "127.0.0.1:0"), w.Listen("tcp", "127.0.0.1:0")
		w.Mkdir("~/.cache/web")
		w.Mkdir("out")
		configure(t, w, app("web",
			fmt.Sprintf(`allow: {read: [~/.config/app], write: [~/.cache/web, out], connect: ["%s"]}`, foreign.Addr())))
		ask(w, "read", w.Path("~/.config/app/config.json"), "write", w.Path("~/.cache/web/a"), "write", "out/b", "dial",
			foreign.Addr().String()).
			Expect(0, "exceptions inside the real home", "read "+w.Path("~/.config/app"),
				"write "+w.Path("~/.cache/web")).Lacks(": refused")
		assert.True(t, dialled(t, foreign))
		assert.FileExists(t, w.Path("~/.cache/web/a"))

		ask(w, "write", w.Path("~/.config/app/config.json")).Expect(3)
		ask(w, "write", w.Path("~/.cache/web-2")).Expect(3)
		ask(w, "dial", other.Addr().String()).Expect(3)
	})
}

func TestAllowedFolderMayNotExistYet(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, app("web", "allow: {write: [~/.cache/web]}", "init: [mkdir -p "+w.Path("~/.cache/web/deep")+"]"))
	ask(w, "write", w.Path("~/.cache/web/deep/a")).Expect(0, "write: ok")
}

func TestIgnoreStillDenies(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		journal := w.Listen("unix", w.Tmp+"/journal")
		configure(t, w, app("web",
			fmt.Sprintf("ignore: {read: [~/.aws], write: [~/notes.txt], connect: [%s]}", journal.Addr())))
		before := w.Snapshot()
		ask(w, "read", w.Path("~/.aws/credentials"), "write", w.Path("~/notes.txt"), "dial", journal.Addr().String()).
			Expect(0, "read: refused", "write: refused", "dial: refused").Lacks("exception")
		assert.False(t, dialled(t, journal))
		w.AssertUnchanged(before)
	})
}

func TestLandlockBlocksAndSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		configure(t, w, app("web", "guard: landlock"))
		before := w.Snapshot()
		ask(w, "write", w.Path("~/notes.txt"), "read", w.Path("~/.aws/credentials"), "read", "scratch.yaml").
			Expect(0, "write: refused", "read: refused", "read: ok", "guard: landlock", "not enforced:",
				"not proven: the guard level landlock")
		w.AssertUnchanged(before)
	})
}

func TestLevelEnvWithoutAnEndpointProvesNothing(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, app("web", unguarded))
	ask(w).Expect(0, "guard: env", "isolation was not proven").Lacks("isolation proven")
}

func TestKernelLevelHoldsWithAnOldLandlockOrNone(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, app("web"))
	for _, abi := range []string{"0", "1", "4"} {
		w.Env["SCRATCHKIT_TEST_LANDLOCK_ABI"] = abi
		ask(w, "read", "scratch.yaml").Expect(0, "read: ok")
		ask(w, "write", w.Path("~/stray")).Expect(3)
		assert.NoFileExists(t, w.Path("~/stray"))
	}
}

func TestEachAppHasItsOwnLevelAndRules(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	legacy := app("legacy", unguarded, "run: puppet serve write "+w.Path("~/legacy"))
	fonts := app("fonts", "allow: {read: [~/notes.txt]}", "run: puppet serve read "+w.Path("~/notes.txt"))
	configure(t, w, legacy, fonts, app("web", "needs: [legacy, fonts]"))
	ask(w).Expect(0, "legacy: isolation was not proven", "fonts: 1 exception",
		"web: isolation proven by the kernel guard")
	assert.FileExists(t, w.Path("~/legacy"))
	ask(w, "read", w.Path("~/notes.txt")).Expect(3, "web  process puppet")
}

func TestUserAppliesOnlyToRoot(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		uid := strconv.Itoa(w.UID)
		name := "daemon"
		if w.UID == 0 {
			uid, name = strconv.Itoa(world.Nobody), "nobody"
		}
		w.Write("data/a.txt", "fixture\n")
		configure(t, w, app("web", "user: "+name, "fixtures: {data: data}", "homes: {models: shared}",
			`init: [[sh, -c, "id -u >$HOME/init && echo >$SCRATCH_ROOT/data/a.txt && echo >$FLEET_MODELS_DIR/m"]]`,
			`ready: {tcp: true, timeout: 2m, command: [sh, -c, "id -u | cmp - $HOME/init && grep -x `+uid+
				` $HOME/init"]}`))
		ask(w, "uid", uid).Expect(0, "uid: ok")
		ask(w, "read", w.Path("~/notes.txt")).Expect(3, "real home")
		w.AssertNothingLeft()
	})
}

// Docker gives root no CAP_SYS_PTRACE, which it needs to see another account's descriptors.
func TestUserWorksForARootThatMayNotTrace(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "run an app as another user")
	w := world.New(t)
	confined := []string{world.Need(t, "setpriv"), "--bounding-set", "-sys_ptrace", world.ScratchBin(t)}
	for _, level := range []string{"kernel", "env"} {
		configure(t, w, app("web", "user: nobody", "guard: "+level))
		w.Do(world.Cmd{Args: append(confined, "run", "web", "--", "puppet", "ask", "uid", strconv.Itoa(world.Nobody))}).
			Expect(0, "uid: ok")
	}
	w.AssertNothingLeft()
}

func TestUnknownUserOrToolchainIsAConfigError(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	configure(t, w, app("web", "toolchains: [nodejs]"))
	ask(w).Expect(2, "scratch.yaml:4", `"nodejs" is not a toolchain`)

	world.NeedRoot(t, "run an app as another user")
	configure(t, w, app("web", "user: no-such-account"))
	ask(w).Expect(2, "scratch.yaml:4", "no-such-account")
	w.AssertNothingLeft()
}
