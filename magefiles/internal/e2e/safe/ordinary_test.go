//go:build integration && linux

package safe

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func ordinary(w *world.World) {
	module(w, "ordinary")
	configure(w, "lease: [./...]")
}

func TestOrdinaryTestsRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork() // some dial fixed loopback ports
		ordinary(w)
		w.Env["PATH"] = w.Mkdir("~/bin") + ":" + w.Path("~/.local/bin") + ":" + w.Env["PATH"]
		args := only(".*")
		control := plain(t, w, args...).
			Expect(0, "--- PASS: TestTLS", "--- PASS: TestQuietDeadPorts", "--- PASS: ExampleReverse")
		before := w.Snapshot()

		for _, backstop := range backstops {
			t.Run(backstop.name, func(t *testing.T) {
				r := guardedWith(t, w, []string{backstop.env}, args...)
				r.Expect(0, "guard: "+world.Level)
				assert.Equal(t, strings.Count(control.Stdout, "--- PASS"), strings.Count(r.Stdout, "--- PASS"))
				assert.Empty(t, r.Exceptions)
			})
		}
		t.Run("level landlock", func(t *testing.T) {
			// Landlock cannot know that a call would have failed anyway, so it gives another error.
			guardedWith(t, w, []string{"SCRATCH_GUARD=landlock", lowerABI},
				append([]string{"-skip=TestQuiet"}, args...)...).Expect(0)
		})
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}

func TestLinksOnTheWayRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.PrivateNetwork()
	ordinary(w)
	w.Env["HOME"] = w.Symlink(w.Home, w.Dir+"/home link")
	w.Env["TMPDIR"] = w.Symlink(w.Tmp, w.Dir+"/tmp-link")
	w.Env["SCRATCH_BASE"] = w.Env["TMPDIR"] + "/base"
	w.Env["GOTMPDIR"] = w.Mkdir("~/go-tmp")
	w.Env["PWD"] = w.Symlink(w.Checkout, "~/café")
	guarded(t, w, only(".*")...).Expect(0, "--- PASS: TestTestdata")
}

func TestAWorkspaceAndItsReplacementsAreReadable(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, "probe")
		w.Files(map[string]string{
			"go.mod": "module example.com/probe\n\ngo 1.25\n\nrequire example.com/lib v0.0.0\n\n" +
				"replace example.com/lib => ../lib\n",
			"~/src/lib/go.mod":        "module example.com/lib\n",
			"~/src/lib/lib.txt":       "of the replacement",
			"~/src/member/go.mod":     "module example.com/member\n",
			"~/src/member/member.txt": "of the member",
			"~/other/other.txt":       "of a stranger",
		})
		configure(w, "pass: [READ]")
		w.Env["READ"] = "../lib/lib.txt:../member/member.txt:../../other/other.txt"
		member, other := "read "+w.Path("~/src/member/member.txt"), "read "+w.Path("~/other/other.txt")

		r := guarded(t, w, only("TestProbe")...)
		r.Expect(3, "of the replacement")
		assert.ElementsMatch(t, []string{member, other}, r.whats())

		w.Write("go.work", "go 1.25\n\nuse (\n\t.\n\t../member\n)\n")
		r = guarded(t, w, only("TestProbe")...)
		r.Expect(3, "of the replacement", "of the member")
		assert.Equal(t, []string{other}, r.whats())
	})
}

func TestNoConfigIsNeeded(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Copy("testdata/safe/probe", "one")
		w.Copy("testdata/safe/probe", "two")
		w.Write("two/go.mod", "module example.com/second\n\ngo 1.25\n")
		w.Write("two/deep/deep_test.go", "package deep\n\nimport (\"os\"; \"testing\")\n\n"+
			"func TestUp(t *testing.T) { if _, err := os.ReadFile(\"../go.mod\"); err != nil { t.Error(err) } }\n")
		in := func(dir string) world.Result { return w.Do(world.Cmd{Args: []string{"scratch", "test"}, Dir: dir}) }

		r := in(".")
		require.NotZero(t, r.Code, "outside a module: %s", r)
		in("two/deep").Expect(0, "ok  \texample.com/second/deep")

		w.Write("go.work", "go 1.25\n\nuse (\n\t./one\n\t./two\n)\n")
		in(".").Expect(0, "ok  \texample.com/probe", "ok  \texample.com/second\t", "ok  \texample.com/second/deep")
	})
}
