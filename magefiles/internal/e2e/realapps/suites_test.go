//go:build integration && linux

package realapps_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func suite(w *world.World, run, toolchain string) {
	w.Write("scratch.yaml", fmt.Sprintf("guard: kernel\ntest:\n  suites:\n    unit: {run: %s, toolchains: [%s]}\n", run,
		toolchain))
	litter(w)
}

func TestPythonSuiteUnderPyenv(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prefix := pyenv(t, w)
	suite(w, "python3 -m unittest", "python")
	test := "import os, unittest\nclass Test(unittest.TestCase):\n    def test(self):\n        %s\n"
	w.Write("test_it.py", fmt.Sprintf(test, fmt.Sprintf("assert os.__file__.startswith(%q)", w.Path(prefix))))
	before := w.Snapshot()
	w.Scratch("test", "unit").Expect(0, "Ran 1 test", "read "+w.Path(prefix)+"\n")
	w.AssertUnchanged(before)

	w.Write("test_it.py", fmt.Sprintf(test, fmt.Sprintf("self.assertRaises(OSError, open, %q)", w.Path("~/.pypirc"))))
	w.Scratch("test", "unit").Expect(3, w.Path("~/.pypirc"))
}

func TestPytestInAVirtualEnvironmentIgnoresConfigAboveTheCheckout(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	if w.Run("/usr/bin/python3", "-c", "import pytest").Code != 0 {
		world.Skip(t, "/usr/bin/python3 has no pytest")
	}
	w.Run("/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", w.Path("~/.virtualenvs/app")).
		Expect(0)
	firstOnPath(w, "~/.virtualenvs/app/bin")
	suite(w, "python -m pytest", "python")
	w.Write("tests/test_it.py",
		fmt.Sprintf("import sys\ndef test_it():\n    assert sys.prefix == %q\n", w.Path("~/.virtualenvs/app")))
	before := w.Snapshot()
	w.Scratch("test", "unit").Expect(0, "1 passed")
	w.AssertUnchanged(before)

	require.NotZero(t, w.Run("python", "-m", "pytest").Code, "unguarded, pytest trips over ~/pyproject.toml")
}

func TestNodeSuiteUnderAsdf(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	const prefix = ".asdf/installs/nodejs/20"
	install(t, w, "node", "~/"+prefix+"/bin/node")
	w.Mkdir("~/" + prefix + "/lib/node_modules")
	shim(w, "~/.asdf/shims/node", manager(w, "~/.asdf/bin/asdf", prefix+"/bin"))
	firstOnPath(w, "~/.asdf/shims")
	suite(w, "node --test", "node")
	w.Write("it.test.js", `require("node:test")("it", () => { console.log(process.execPath); `+
		`try { require("optional") } catch {} });`)
	w.Scratch("test", "unit").Expect(0, w.Path("~/"+prefix, "bin/node"), "pass 1")
}

func TestToolchainsServeAnAppThatRootStartsAsAnotherUser(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "run an app as another user")
	w := world.New(t)
	w.Env["PATH"] = world.Unprivileged(t).Env["PATH"] // only programs that everyone can run
	example(t, w, "rust", "cargo", "cc", "curl")
	w.Write("scratch.yaml", w.Read("scratch.yaml")+"    user: nobody\n")
	for range 2 { // the second run finds the cache of the first
		w.Scratch("run", "rust").Expect(0, "isolation proven by the kernel guard")
	}
	w.AssertNothingLeft()
}
