//go:build integration && linux

package programs

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func pytest(t *testing.T, w *world.World) {
	world.Need(t, "/usr/bin/python3")
	if w.Run("/usr/bin/python3", "-IBc", "import pytest").Code != 0 {
		world.Skip(t, "python3-pytest is not installed")
	}
	w.Copy("testdata/examples/pytest", ".")
}

func foreignPort(w *world.World) int {
	return w.Listen("tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port
}

func TestPytestRunsUnderTheGuard(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		pytest(t, w)
		before := w.Snapshot()
		guarded(t, w, 0, "py").Expect(0, "2 passed")
		w.AssertUnchanged(before)

		w.Write("tests/test_accidents.py", fmt.Sprintf(`import contextlib, os, socket, subprocess
import pytest

def test_home():
    with contextlib.suppress(OSError):
        print(open(%q).read())

def test_dial():
    with contextlib.suppress(OSError):
        socket.create_connection(("127.0.0.1", %d)).close()
        print("dialled a stranger")

def test_shell():
    with contextlib.suppress(OSError):
        subprocess.run("echo shell $((6*7))", shell=True)

def test_system():
    os.system("echo system $((6*7))")

@pytest.mark.parametrize("n", [1, 2])
def test_leased(n):
    global server
    server = socket.create_server(("127.0.0.1", 0))
    socket.create_connection(server.getsockname()).close()
    print("talked to itself", n)

def test_leased_next():
    with contextlib.suppress(OSError):
        socket.create_connection(server.getsockname()).close()
        print("dialled what was left")

def test_listen():
    with contextlib.suppress(OSError):
        socket.create_server(("127.0.0.1", 0)).close()
        print("listened later")
`, w.Path("~/notes.txt"), foreignPort(w)))
		replace(t, w, "scratch.yaml", "lease: [", `lease: ["tests/test_accidents.py::test_leased", `)
		accidents := []string{
			"decoy notes", "dialled a stranger", "shell 42", "system 42", "dialled what was left", "listened later",
		}

		r := guarded(t, w, 3, "py", "--", "-s")
		r.Expect(3, "10 passed", "talked to itself 1", "talked to itself 2").Lacks(accidents...)
		const in = "tests/test_accidents.py::"
		r.refused(t, map[string]string{
			in + "test_home": guard.ReasonHome, in + "test_dial": foreign, in + "test_shell": unlisted,
			in + "test_system":      unlisted,
			in + "test_leased_next": guard.ReasonNoLease, in + "test_listen": guard.ReasonNoLease,
		})
		w.AssertNothingLeft()

		r.paste(t, w)
		guarded(t, w, 0, "py", "--", "-s").Expect(0, accidents[2:]...).Lacks(accidents[:2]...)

		w.Run("/usr/bin/python3", "-I", "-m", "pytest", "-s").Expect(0, accidents...)
		for _, trace := range []string{".pytest_cache/README.md", "~/approvals.log"} {
			assert.FileExists(t, w.Path(trace), "without the guard")
		}
	})
}

func TestPytestLoadsNoPluginUnasked(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	pytest(t, w)
	// Without -I, the checkout is on the path, and so this package counts as installed.
	replace(t, w, "scratch.yaml", " -I", "")
	w.Files(map[string]string{
		"installed.py":                           "print('installed plugin ran')\n",
		"named.py":                               "print('named plugin ran')\n",
		"added.py":                               "print('added plugin ran')\n",
		"installed-1.dist-info/METADATA":         "Name: installed\nVersion: 1\n",
		"installed-1.dist-info/entry_points.txt": "[pytest11]\ninstalled = installed\n",
	})
	w.Env["PYTEST_PLUGINS"], w.Env["PYTEST_ADDOPTS"] = "named", "-p added"
	guarded(t, w, 0, "py", "--", "-s").Lacks("plugin ran")
	w.Run("/usr/bin/python3", "-m", "pytest", "-s").
		Expect(0, "installed plugin ran", "named plugin ran", "added plugin ran")
}

func TestAFailingSuiteWithoutViolationsExitsOne(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	pytest(t, w)
	w.Write("tests/test_sum.py", "def test_sum():\n    assert 1 + 1 == 3\n")
	assert.Empty(t, guarded(t, w, 1, "py").Violations)
}

func TestNodeRunsUnderTheGuard(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		world.Need(t, "node")
		w.Copy("testdata/examples/node-test", ".")
		before := w.Snapshot()
		guarded(t, w, 0, "js").Expect(0, "pass 2")
		w.AssertUnchanged(before)

		for name, body := range map[string]string{
			"home": fmt.Sprintf(`console.log(await (await import("node:fs/promises")).readFile(%q, "utf8"))`,
				w.Path("~/notes.txt")),
			"dial": fmt.Sprintf(`const c = net.connect(%d, "127.0.0.1"); await once(c, "connect"); c.destroy(); `+
				`console.log("dialled a stranger")`, foreignPort(w)),
			"shell": `console.log((await import("node:child_process")).execSync("echo shell $((6*7))").toString())`,
			"listen": `const s = net.createServer().listen(0, "127.0.0.1"); await once(s, "listening"); s.close(); ` +
				`console.log("listened too")`,
		} {
			w.Write("test/"+name+".test.js",
				"import net from 'node:net';\nimport { once } from 'node:events';\ntry { "+body+" } catch {}\n")
		}
		accidents := []string{"decoy notes", "dialled a stranger", "shell 42", "listened too"}
		r := guarded(t, w, 3, "js")
		r.Expect(3, "fail 0").Lacks(accidents...)
		r.refused(t, map[string]string{
			"test/home.test.js": guard.ReasonHome, "test/dial.test.js": foreign,
			"test/shell.test.js": unlisted, "test/listen.test.js": guard.ReasonNoLease,
		})
		w.AssertNothingLeft()

		r.paste(t, w)
		guarded(t, w, 0, "js").Expect(0, accidents[2:]...).Lacks(accidents[:2]...)

		w.Run("node", "--test").Expect(0, accidents...)
		assert.FileExists(t, w.Path("~/approvals.log"), "without the guard")
	})
}
