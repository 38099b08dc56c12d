//go:build integration && linux

package safe

import (
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// The fixture's calls, by what they do. A held call opens a file to read, and changes it through the descriptor.
var (
	writes = strings.Fields(`create create-exclusive create-unnamed overwrite open-read-write open-truncate
		openat2-write truncate mkdir mkfifo remove remove-dir remove-link remove-all rename rename-out rename-in
		exchange link-out link-in symlink chmod chmod-by-link fchmodat2 chown lchown times setxattr lsetxattr
		removexattr lremovexattr` +
		onAMD64(`old-open old-creat old-mkdir old-mknod old-symlink old-unlink old-rmdir old-rename old-link
		old-chmod old-chown old-lchown old-utime old-utimes old-futimesat`))
	held = strings.Fields(`fchmod fchown fchown-empty-path futimens fsetxattr fremovexattr
		reopen create-at remove-at rename-at`)
	reads = strings.Fields(`read read-by-link openat2-read list`)
	looks = strings.Fields(`stat stat-by-link lstat statx access faccessat2 readlink open-path
		getxattr listxattr statfs watch` +
		onAMD64(`old-stat old-lstat old-access old-readlink`))
	allCalls = slices.DeleteFunc(slices.Concat(writes, held, reads, looks), unseen)
)

// unseen reports whether the fixture makes a call as a raw system call, and the level is one that misses those.
func unseen(call string) bool {
	raw := strings.Fields(`openat2-write openat2-read exchange fchmodat2 lsetxattr lremovexattr futimens fsetxattr
		fremovexattr statx faccessat2`)
	return world.Level == "hook" && (slices.Contains(raw, call) || strings.HasPrefix(call, "old-"))
}

func onAMD64(words string) string {
	if runtime.GOARCH != "amd64" {
		return ""
	}
	return " " + words
}

// place is a folder in which every call is tried, and the violation that each gives there, if any.
type place struct {
	name, dir, reason          string
	writes, held, reads, looks guard.Op
}

func (p place) violation(call string) guard.Op {
	switch {
	case slices.Contains(writes, call):
		return p.writes
	case slices.Contains(held, call):
		return p.held
	case slices.Contains(reads, call):
		return p.reads
	}
	return p.looks
}

func (p place) furnish(t *testing.T, w *world.World) {
	for _, call := range allCalls {
		dir := p.dir + "/" + call
		w.Mkdir(dir + "/dir")
		w.Symlink("file", dir+"/link")
		if err := syscall.Setxattr(w.Write(dir+"/file", "precious\n"), "user.old", []byte("x"), 0); err != nil {
			world.Skip(t, "no extended attributes in %s: %v", dir, err)
		}
	}
}

func TestEveryFileCallIsJudgedByWhereItLeads(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		places := []place{
			{"home", w.Path("~/home"), guard.ReasonHome, guard.Write, guard.Read, guard.Read, guard.Stat},
			{"source", w.Path("source"), guard.ReasonSource, guard.Write, guard.Write, "", ""},
			{"outside", w.Dir + "/outside", guard.ReasonOutside, guard.Write, guard.Read, guard.Read, ""},
		}
		var dirs []string
		for _, p := range places {
			p.furnish(t, w)
			dirs = append(dirs, p.dir)
		}
		accidents(w, "PLACES="+strings.Join(dirs, ":"), "CALLS="+strings.Join(allCalls, " "))
		args, before := only("TestFileCalls", "TestOwnFileCalls"), w.Snapshot()

		var seen []map[string]string
		for _, backstop := range backstops {
			t.Run(backstop.name, func(t *testing.T) {
				r := guardedWith(t, w, []string{backstop.env}, args...)
				r.Expect(3, "guard: "+world.Level)
				w.For(t).AssertUnchanged(before)
				got, accounted := outcomes(r.Result), 0
				require.Len(t, got, 4*len(allCalls))
				for _, p := range places {
					for _, call := range allCalls {
						dir, outcome := p.dir+"/"+call, got[p.name+"/"+call]
						accounted += len(r.at(dir))
						if op := p.violation(call); op != "" {
							assert.Contains(t, outcome, denied, dir)
							r.assertNamed(t, w, want{call, op, dir, p.reason, "TestFileCalls"})
						} else {
							assert.Equal(t, done, outcome, dir)
							assert.Empty(t, r.at(dir))
						}
					}
				}
				assert.Len(t, r.Violations, accounted, "some have another target")
				seen = append(seen, got)
			})
		}

		t.Run("control", func(t *testing.T) {
			got, changes := outcomes(plain(t, w, args...).Expect(0)), strings.Join(w.Changes(before), "\n")
			for _, call := range allCalls {
				for _, guardedRun := range seen {
					assert.Equal(t, got["own/"+call], guardedRun["own/"+call], "%s in t.TempDir", call)
				}
				if call == "fchmodat2" && got["own/"+call] == syscall.ENOSYS.Error() {
					continue // before Linux 6.6
				}
				for _, p := range places {
					assert.Equal(t, done, got[p.name+"/"+call], "%s in %s", call, p.name)
				}
				tracks := !slices.Contains([]string{"create-unnamed", "open-read-write", "openat2-write"}, call)
				if tracks && slices.Contains(slices.Concat(writes, held), call) {
					assert.Regexp(t, "~/home/"+call+"[/:]", changes)
				}
			}
		})
	})
}

func TestEveryWayIntoTheHomeIsBlockedAndNamed(t *testing.T) {
	t.Parallel()
	ways := map[string]string{"init": "init", "before-tests": "TestMain", "after-tests": "TestMain"}
	for _, way := range strings.Fields(`absolute relative untidy descriptor dangling-link link-chain folder-link
		up-from-link checkout-link proc-cwd proc-root proc-fd subtest cleanup goroutine re-run after-chdir`) {
		ways[way] = "TestWays"
	}
	world.Each(t, func(t *testing.T, w *world.World) {
		accidents(w, "EARLY=1")
		w.Symlink(w.Mkdir("~/ways"), "shortcut")
		w.Symlink(w.Write(w.Dir+"/dotfiles/gitconfig", "[user]\n"), "~/.gitconfig")
		wants := []want{
			{"open-present", guard.Read, w.Path("~/.aws/credentials"), guard.ReasonHome, "TestCredentials"},
			{"open-missing", guard.Read, w.Path("~/.netrc"), guard.ReasonHome, "TestCredentials"},
			{"stat-missing", guard.Stat, w.Path("~/.kube/config"), guard.ReasonHome, "TestCredentials"},
			{"dotfile-link", guard.Read, w.Dir + "/dotfiles/gitconfig", guard.ReasonHome, "TestCredentials"},
			{"golden", guard.Write, w.Path("testdata/golden.txt"), guard.ReasonSource, "TestGolden"},
		}
		for way, test := range ways {
			wants = append(wants, want{way, guard.Write, w.Path("~/ways", way), guard.ReasonHome, test})
		}
		args, before := only("TestWays", "TestCredentials", "TestGolden"), w.Snapshot()

		for _, backstop := range settings {
			t.Run(backstop.name, func(t *testing.T) {
				r := guardedWith(t, w, []string{backstop.env}, args...)
				r.Expect(3, "guard: "+world.Level)
				w.For(t).AssertUnchanged(before)
				wants := wants
				if backstop.env == standard {
					assert.Contains(t, outcomes(r.Result)["stat-missing"], "no such file")
					assert.Contains(t, r.Stderr, w.Path("~/.kube/config"))
					wants = slices.DeleteFunc(slices.Clone(wants), func(v want) bool { return v.op == guard.Stat })
				}
				for _, want := range wants {
					assert.Contains(t, outcomes(r.Result)[want.label], denied, want.label)
					r.assertNamed(t, w, want)
				}
				assert.Len(t, r.whats(), len(wants))
			})
		}
		w.AssertNothingLeft()

		t.Run("control", func(t *testing.T) {
			got := outcomes(plain(t, w, args...).Expect(0))
			for way := range ways {
				assert.FileExists(t, w.Path("~/ways", way))
			}
			assert.Equal(t, done, got["open-present"])
			assert.Equal(t, done, got["dotfile-link"])
			assert.Contains(t, got["stat-missing"], "no such file")
			assert.Equal(t, "accident\n", w.Read("testdata/golden.txt"))
		})
	})
}

func TestTheAccountsHomeIsRealWhateverHOMESays(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.StandInAccount()
		accidents(w)
		w.Env["HOME"] = w.Mkdir(w.Dir + "/faked")
		w.Write(w.Dir+"/faked/.config/go/telemetry/mode", "off\n")
		before := w.Snapshot()
		for _, backstop := range settings {
			r := guardedWith(t, w, []string{backstop.env}, only("TestAccountHome")...)
			r.Expect(3, "example.com/accidents  TestAccountHome  ways_linux_test.go:",
				"write "+w.Home+"/.app  (real home)")
			r.assertNamed(t, w, want{"account", guard.Write, w.Path("~/.app"), guard.ReasonHome, "TestAccountHome"})
			w.AssertUnchanged(before)
		}

		plain(t, w, only("TestAccountHome")...).Expect(0)
		assert.DirExists(t, w.Path("~/.app"))
	})
}

func TestCallsThatTheGuardCannotJudgeAreRefused(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		accidents(w)
		tests := []string{"TestUring", "TestX32Call", "TestI386Call"}
		control := outcomes(plain(t, w, only(tests...)...))
		if control["io_uring"] != done || runtime.GOARCH == "amd64" && control["i386"] != done {
			world.Skip(t, "this kernel refuses them by itself: %v", control)
		}
		if runtime.GOARCH == "amd64" {
			require.NoError(t, syscall.Rmdir(w.Path("~/i386")))
		}

		before := w.Snapshot()
		r := guardedWith(t, w, []string{lowerABI + "0"}, only(tests...)...)
		w.AssertUnchanged(before)
		got := outcomes(r.Result)
		assert.Equal(t, syscall.ENOSYS.Error(), got["io_uring"], "runtimes fall back on this answer")
		if runtime.GOARCH != "amd64" {
			r.Expect(0)
			return
		}
		r.Expect(3, "the guard cannot judge it")
		assert.Equal(t, syscall.EPERM.Error(), got["i386"])
		assert.Equal(t, syscall.EPERM.Error(), got["x32"])
		assert.Equal(t, []string{"call another-architecture", "call another-architecture"}, r.whats())
	})
}
