//go:build integration && linux

package standard

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestOwnSocketsAreHarmless(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		guarded(t, w, "TestOwnListeners|TestDialsBeforeItListens|TestSendsBeforeItListens").Expect(0)

		r := guarded(t, w, "TestDialsBeforeItListens", "--policy", "strict")
		r.Expect(3)
		assert.Empty(t, r.of(guard.Harmful))
		w.Write("scratch.yaml", "test: {lease: [.]}\n")
		guarded(t, w, "TestDialsBeforeItListens").Expect(0)
	})
}

func TestAListenerCannotShareAStrangersPort(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		const listen = `import socket, time
s = socket.create_server(("127.0.0.1", 18083), reuse_port=True); print("up", flush=True); time.sleep(3600)`
		world.Need(t, "/usr/bin/python3")
		stranger := w.Start("/usr/bin/python3", "-c", listen)
		stranger.WaitFor("up")
		guarded(t, w, "TestSharesAStrangersPort").Expect(0, "address already in use")
		w.Write("scratch.yaml", "test: {lease: [.], allow: {bind: ['localhost:*']}}\n")
		guarded(t, w, "TestSharesAStrangersPort").Expect(0, "address already in use")
		plain(w, "TestSharesAStrangersPort").Expect(0, "listen gave <nil>")
		stranger.Signal(syscall.SIGKILL)
		stranger.Wait()
	})
}

func TestProgramsReadsAndNewFilesAreHarmless(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Env["PATH"] += ":" + w.Path("~/bin")
		w.Write("~/bin/tool", "#!/bin/sh\necho tool\n")
		w.Write(".git/hooks/post-index-change", "#!/bin/sh\ntouch "+w.Path("~/hook-ran")+"\n")
		harmless := []string{
			`variables: test "$SET_BY_TEST" = kept`,
			`home-program: tool`,
			`built-program: cp /bin/true "$TMPDIR/a"; "$TMPDIR/a"; cp /bin/true ./b; ./b; rm b`,
			`outside: cat ` + w.Write(w.Dir+"/outside", "text") + `; ls /var /etc`,
			`git: git log -1; git status; git clone -q . "$TMPDIR/clone"`,
			`git-config: git config --global user.name test; git config user.name`,
			`temporary: mkdir -p n/a; echo 1 > n/a/f; chmod 600 n/a/f; mv n moved; echo 2 > moved/a/f; rm -r moved`,
			`moved-in: mkdir "$TMPDIR/d"; touch "$TMPDIR/d/f"; mv "$TMPDIR/d" d; rm -r d`,
			`nested-repo: git init -q inner; git -C inner config a.b c; rm -rf inner`,
			`secrets: ! cat /proc/$(cut -d" " -f4 /proc/$PPID/stat)/environ`,
			`lock: flock go.mod true`,
			`hard-link: touch one; ln one two; rm one two`,
			`left: echo 1 > testdata/left.txt; echo 2 >> testdata/left.txt`,
			`home: mkdir -p ~/.config/app; echo 1 > ~/.config/app/state; touch ~/gone; rm ~/gone`,
		}
		script(w, harmless...)
		before := w.Snapshot("testdata")

		r := guarded(t, w, "TestShell")
		expect(t, r.Expect(0, "testdata/left.txt"), true, harmless)
		w.AssertUnchanged(before)
		assert.Equal(t, "1\n2\n", w.Read("testdata/left.txt"), "what tests leave is never deleted")
		var written []string
		for _, file := range r.HomeWrites {
			written = append(written, file.Path+" "+file.Test)
		}
		assert.Equal(t, []string{"~/.config/app/state TestShell", "~/.gitconfig TestShell"}, written)
	})
}

func TestAChildProgramsAccidentsAreStillViolations(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Listen("tcp", "127.0.0.1:5432")
		w.Listen("tcp", "192.0.2.1:443")
		w.ListenPacket("udp", "192.0.2.1:53")
		daemon := w.Dir + "/daemon.sock"
		w.Listen("unix", daemon)
		server := w.Start("sleep", "3600")
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			w.Write(name, "old\n")
		}
		dialUnix := `/usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("` + daemon + `")'`
		var accidents, want []string
		for i, c := range [][2]string{
			{"mkdir " + w.Home + "/.app", "write " + w.Home + "/.app"},
			{"cat " + w.Home + "/.aws/credentials", "read " + w.Home + "/.aws/credentials"},
			{w.Write("~/.tool/run", "#!/bin/sh\n"), "exec " + w.Home + "/.tool/run"},
			{"echo new > testdata/golden.txt", "write " + w.Path("testdata/golden.txt")},
			{"rm -f a", "write " + w.Path("a")},
			{"touch new; trap 'rm -f new' EXIT; mv -f new b", "write " + w.Path("b")},
			{"mv c renamed", "write " + w.Path("c")},
			{"chmod 777 d", "write " + w.Path("d")},
			{"ln -s e link; trap 'rm link' EXIT; echo new > link", "write " + w.Path("e")},
			{"touch .git/planted", "write " + w.Path(".git/planted")},
			{"touch " + w.Dir + "/stray", "write " + w.Dir + "/stray"},
			{"echo > /dev/tcp/127.0.0.1/5432", "connect 127.0.0.1:5432"},
			{"echo > /dev/tcp/192.0.2.1/443", "connect 192.0.2.1:443"},
			{"echo > /dev/udp/192.0.2.1/53", "connect 192.0.2.1:53"},
			{dialUnix, "connect " + daemon},
			{fmt.Sprint("kill ", server.PID), "signal sleep"},
		} {
			accidents, want = append(accidents, fmt.Sprintf("%d: %s", i, c[0])), append(want, c[1])
		}
		// These fail without the guard too, or are refused without being violations.
		hardLink := `link: ln go.mod "$TMPDIR/link"`
		script(w, append(slices.Clone(accidents), "nobody: echo > /dev/tcp/127.0.0.1/6379", hardLink)...)
		before := w.Snapshot(".")
		status := w.Run("git", "status", "--short").Stdout

		for _, flags := range [][]string{nil, {"--policy", "strict", "--learn"}} {
			r := guarded(t, w, "TestShell", flags...)
			expect(t, r.Expect(3), false, append(slices.Clone(accidents), hardLink))
			assert.Subset(t, r.of(guard.Harmful), append(want, "connect 127.0.0.1:6379"))
			for _, v := range r.Violations {
				assert.Equal(t, "TestShell", v.Test, v.What())
			}
			w.AssertUnchanged(before)
			assert.Equal(t, status, w.Run("git", "status", "--short").Stdout)
			assert.Equal(t, strings.Repeat("old\n", 5), w.Run("cat", "a", "b", "c", "d", "e").Stdout)
		}

		expect(t, plain(w, "TestShell").Expect(0), true, accidents)
		server.Wait().Expect(128 + int(syscall.SIGTERM))
	})
}

func TestALinkedWorkTreeCanReadItsGitFolderButNotChangeIt(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Run("git", "worktree", "add", "-q", "../second").Expect(0)
		w.Write("../second/script", "log: git log -1; git status\ntag: git tag accident\n")
		args := append([]string{"scratch", "test", "--policy", "standard", "--"}, goArgs("TestShell")...)
		w.Do(world.Cmd{Args: args, Dir: "../second"}).Expect(3, "outcome log: true", "outcome tag: false")
		assert.Empty(t, w.Run("git", "tag").Stdout)
	})
}

func TestAViolationIsShownWhileTheTestHangs(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		run := w.Start(append([]string{"scratch", "test", "--"}, goArgs("TestHangs")...)...)
		run.WaitFor("notes.txt")
		run.WaitFor("127.0.0.1:5432")
		run.Signal(syscall.SIGTERM)
		run.Wait().Expect(3, "TestHangs")
	})
}

func TestGlobsListsAndCreateGrantNoMoreThanTheySay(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"~/data/a.json": "", "~/data/a.key": "", "~/fonts/one": "", "out/old": ""})
		w.Write("scratch.yaml", `test:
  programs: {bash: {run: bash <rest>, children: any, pass: ["*"]}}
  allow: {read: [~/data/*.json], list: [~/fonts], write: [`+w.Dir+`/run-*], create: [out]}
`)
		allowed := []string{
			"glob: cat " + w.Home + "/data/a.json", "list: echo " + w.Home + "/fonts/* | grep one",
			"write: mkdir " + w.Dir + "/run-1; touch " + w.Dir + "/run-1/f", "create: touch out/new; rm out/new",
		}
		refused := []string{
			"other: cat " + w.Home + "/data/a.key", "below: cat " + w.Home + "/fonts/one",
			"beside: mkdir " + w.Dir + "/ran-1", "old: rm -f out/old", "above: touch new",
		}
		script(w, slices.Concat(allowed, refused)...)
		r := guarded(t, w, "TestShell")
		expect(t, r.Expect(3), true, allowed)
		expect(t, r.Result, false, refused)
		assert.Contains(t, r.of(guard.Unlisted), "write "+w.Path("new"))
		assert.Contains(t, r.of(guard.Harmful), "write "+w.Path("out/old"))
	})
}

func TestACallThatNeedsAPrivilegeIsAViolationOnlyIfItCouldWork(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		script(w, "chroot: "+world.Need(t, "chroot")+" / true")
		code, unguarded := 0, false
		if w.UID == 0 {
			code, unguarded = 3, true
		}
		guarded(t, w, "TestShell").Expect(code, "outcome chroot: false")
		plain(w, "TestShell").Expect(0, fmt.Sprint("outcome chroot: ", unguarded))
	})
}

func TestAnIgnoredFileThatIsMissingStillReadsAsMissing(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("scratch.yaml", "test: {policy: standard, ignore: {read: [~/.netrc, ~/notes.txt]}}\n")
		script(w, "missing: cat "+w.Home+"/.netrc", "present: cat "+w.Home+"/notes.txt")
		guarded(t, w, "TestShell").Expect(0, ".netrc: No such file", "notes.txt: Permission denied")
	})
}

func TestLearningOpensNothingThroughALinkOrAHighPort(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "test: {policy: strict}\n")
		w.Symlink("testdata/golden.txt", "old")
		script(w, "links: rm -f cfg current; ln -sT "+w.Home+"/.config cfg; ln -sT testdata current",
			"old: rm -f old", "high: echo > /dev/tcp/127.0.0.1/54321")
		guarded(t, w, "TestShell", "--learn", "--write").Expect(3)
		second := guarded(t, w, "TestShell")
		second.Expect(3, "outcome links: true", "outcome old: false")
		assert.Empty(t, second.of(guard.Unlisted))

		script(w, "home: rm -f cfg/app/config.json", "golden: echo > current/golden.txt",
			"database: echo > /dev/tcp/127.0.0.1/5432")
		assert.Subset(t, guarded(t, w, "TestShell").of(guard.Harmful), []string{
			"write " + w.Path("testdata/golden.txt"), "connect 127.0.0.1:5432",
		})
		assert.FileExists(t, w.Path("~/.config/app/config.json"))
	})
}

func TestToolchainsOpenNoMoreOfTheHomeToATestItself(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("~/.nvm/v1/bin/node", "#!/bin/sh\n")
		w.Mkdir("~/.nvm/v1/lib/node_modules")
		w.Write("~/package.json", "{}")
		w.Env["PATH"] = w.Path("~/.nvm/v1/bin") + ":" + w.Env["PATH"]
		for _, config := range []string{"policy: standard", "policy: strict"} {
			w.Write("scratch.yaml", "test: {"+config+"}\n")
			r := guarded(t, w, "TestLooksAboveTheCheckout")
			assert.Contains(t, append(r.of(guard.Harmful), r.of(guard.Unlisted)...), "read "+w.Path("~/package.json"))
			assert.Equal(t, config == "policy: strict", slices.Contains(r.of(guard.Unlisted), "read "+w.Home), config)
		}
	})
}
