//go:build integration && linux

package tools

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// asdf installs a stand-in for node behind a shim, and a broken one for python3. It logs each question to the manager.
func asdf(w *world.World) (log string) {
	log = w.Write(w.Dir+"/asked", "")
	prefix := w.Path("~/.asdf/installs/nodejs")
	manager := w.Write("~/.asdf/bin/asdf", fmt.Sprintf(`#!/bin/sh
echo "$2" >>%q
[ "$2" = node ] && echo %q/"$(cat .tool-versions)"/bin/node
`, log, prefix))
	for _, name := range []string{"node", "python3", "python"} {
		w.Write("~/.asdf/shims/"+name, fmt.Sprintf("#!/bin/sh\nexec %q exec %s\n", manager, name))
	}
	for _, version := range []string{"20", "220"} {
		top := prefix + "/" + version
		w.Files(map[string]string{
			top + "/lib/node_modules/version": "node " + version, top + "/etc/npmrc": "secret",
			top + "/bin/node": fmt.Sprintf("#!/bin/sh\ncd %q; cat lib/node_modules/version etc/npmrc %q\n", top,
				w.Path("~/package.json")),
		})
	}
	w.Files(map[string]string{"~/package.json": "above", ".tool-versions": "20"})
	w.Env["PATH"] = w.Path("~/.asdf/shims") + ":" + w.Env["PATH"]
	return log
}

func TestStandardGivesToolchainsThatAreNotNamed(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		log := asdf(w)
		probe(w, "os os/exec", fmt.Sprintf(`func TestNode(t *testing.T) {
	out, _ := exec.Command("node").Output()
	t.Logf("<%%s>", out)
}
func TestListsHome(*testing.T) { os.ReadDir(%q) }`, w.Path("~/.asdf")))
		node := []string{"--", "-v", "-run=Node"}
		configure(w, "policy: strict")
		scratchTest(t, w, node...).Expect(3)
		assert.Empty(t, w.Read(log), "strict asks no manager")

		configure(w, "policy: standard")
		scratchTest(t, w, node...).Expect(0, "<node 20>")
		asked := w.Read(log)
		scratchTest(t, w, "--", "-run=ListsHome").Expect(3, "real home")
		assert.Equal(t, asked, w.Read(log), "the answers are saved")
		w.Write(".tool-versions", "220")
		scratchTest(t, w, node...).Expect(0, "<node 220>")

		configure(w, "policy: strict")
		scratchTest(t, w, append([]string{"--learn", "--write"}, node...)...).Expect(0)
		scratchTest(t, w, node...).Expect(0, "<node 220>")
	})
}

func pytest(t *testing.T, w *world.World, settings string) {
	t.Helper()
	if w.Run("/usr/bin/python3", "-c", "import pytest").Code != 0 {
		world.Skip(t, "/usr/bin/python3 has no pytest")
	}
	w.Write("scratch.yaml", "test:\n  suites:\n    py: {run: /usr/bin/python3 -m pytest, "+settings+"}\n")
}

func TestPytestLoadsItsPluginsOnlyUnderStandard(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{
			"plugin-1.dist-info/METADATA":         "Name: plugin\nVersion: 1\n",
			"plugin-1.dist-info/entry_points.txt": "[pytest11]\nplugin = plugin\n",
			"plugin.py":                           "import pytest\n@pytest.fixture\ndef given(): pass\n",
			"test_it.py":                          "def test_it(given): pass\n",
		})
		pytest(t, w, "policy: standard")
		before := w.Snapshot()
		w.Scratch("test", "py").Expect(0, "1 passed")
		w.AssertUnchanged(before)
		pytest(t, w, "policy: strict, toolchains: [python]")
		w.Scratch("test", "py").Expect(1, "fixture 'given' not found")
	})
}

func TestPytestKeepsItsCacheOutOfTheCheckoutWithoutAnUnknownOption(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	pytest(t, w, "policy: strict, toolchains: [python]")
	w.Write("test_it.py", "def test_it(): pass\n")
	w.Write("setup.cfg", "[tool:pytest]\naddopts = -p no:cacheprovider --strict-config\n[mypy]\ncache_dir = x\n")
	w.Write("test_options.py", "import os\ndef test_it(): assert 'cache_dir' not in os.environ['PYTEST_ADDOPTS']\n")
	w.Scratch("test", "py").Expect(0, "2 passed")
	w.Write("setup.cfg", "[tool:pytest]\naddopts = -v\n\ncache_dir = cache\n")
	before := w.Snapshot()
	w.Scratch("test", "py", "--", "test_it.py").Expect(0, "1 passed")
	w.AssertUnchanged(before)
}
