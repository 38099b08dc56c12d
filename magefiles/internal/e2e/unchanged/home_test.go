//go:build integration && linux

package unchanged_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// atBothLevels gives test a function that runs Python code as a suite with the given keys.
func atBothLevels(t *testing.T, test func(w *world.World, suite func(keys, code string) world.Result)) {
	t.Parallel()
	for _, level := range []string{"kernel", "hook"} {
		t.Run(level, func(t *testing.T) {
			world.Each(t, func(_ *testing.T, w *world.World) {
				test(w, func(keys, code string) world.Result {
					w.Write("it.py", code)
					const config = "guard: %s\ntest: {suites: {it: {run: /usr/bin/python3 it.py, %s}}}\n"
					w.Write("scratch.yaml", fmt.Sprintf(config, level, keys))
					return w.Scratch("test", "it")
				})
			})
		})
	}
}

// starts is Python code that starts a program, which must succeed.
func starts(args ...string) string {
	return "import subprocess; subprocess.run(" + words(args) + ", check=True)"
}

func install(w *world.World, program, path string) string {
	w.Run("install", "-D", program, w.Path(path)).Expect(0)
	return w.Path(path)
}

func TestATestCannotEnterTheCheckoutThroughALinkInTheHome(t *testing.T) {
	atBothLevels(t, func(w *world.World, suite func(keys, code string) world.Result) {
		w.Write("init.lua", "the settings")
		link := w.Symlink(w.Checkout, "~/.config/editor")
		code := fmt.Sprintf("import os\nif os.path.isdir(%q): os.chdir(%[1]q); print(open('init.lua').read())", link)
		w.Run(python(code)...).Expect(0, "the settings")
		suite("policy: strict", code).Expect(3, "real home", link).Lacks("the settings")
		suite("policy: standard", code).Expect(0).Lacks("the settings")

		// The developer may work in the checkout under that name.
		w.Env["PWD"] = link
		suite("policy: standard", starts("sh", "-c", "cat $PWD/init.lua")).Expect(0, "the settings")
	})
}

func TestOnlyAnAllowThatNamesALinkInTheHomeOpensIt(t *testing.T) {
	atBothLevels(t, func(w *world.World, suite func(keys, code string) world.Result) {
		w.Write(w.Dir+"/data/file", "the content")
		link := w.Symlink(w.Dir+"/data", "~/.config/app/data")
		code := fmt.Sprintf("try: print(open(%q).read())\nexcept OSError: pass", link+"/file")
		w.Run(python(code)...).Expect(0, "the content")
		target := "allow: {read: [" + w.Dir + "/data]}"
		suite(target, code).Expect(3, "real home", link).Lacks("the content")
		suite(target, strings.ReplaceAll(code, link, w.Dir+"/data")).Expect(0, "the content")
		suite("allow: {read: [~/.config/app/data]}", code).Expect(0, "the content")
		suite("policy: standard, ignore: {read: [~/.config/app/data]}", code).Expect(0).Lacks("the content")
	})
}

func TestAnyChildrenLeavesOutTheRealHome(t *testing.T) {
	atBothLevels(t, func(w *world.World, suite func(keys, code string) world.Result) {
		const rule = `programs: {env: {run: env <rest>, children: any, pass: ["*"]}}`
		tool := install(w, "/bin/echo", "~/tools/deploy")
		w.Write("child.py", starts(tool, "deployed"))
		w.Run("/usr/bin/python3", "child.py").Expect(0, "deployed\n")
		// The child is Python, which level hook sees too.
		code := starts("env", "/usr/bin/python3", "child.py")
		suite(rule, code).Expect(3, "real home", "tools/deploy")
		w.Env["PATH"] += ":" + w.Path("~/tools")
		suite(rule, code).Expect(0, "deployed\n")
	})
}

func TestAScriptsInterpreterInTheRealHomeIsAViolation(t *testing.T) {
	atBothLevels(t, func(w *world.World, suite func(keys, code string) world.Result) {
		shell := install(w, "/bin/sh", "~/tools/mysh")
		w.Write("direct", "#!"+shell+"\necho it ran\n")
		w.Write("nested", "#!"+w.Path("direct")+"\n")
		w.Write("search", "#!/usr/bin/env mysh\necho it ran\n")
		setsPath := fmt.Sprintf("import os; os.environ['PATH'] = %q; ", w.Path("~/tools"))
		for _, code := range []string{starts("./direct"), starts("./nested"), setsPath + starts("./search")} {
			w.Run(python(code)...).Expect(0, "it ran")
			suite("policy: standard", code).Expect(3, "real home", "tools/mysh").Lacks("it ran")
		}
		suite("programs: {it: {run: ./direct}}", starts("./direct")).Expect(3, "tools/mysh").Lacks("it ran")

		// A virtual environment's interpreter is a link to its install.
		w.Mkdir("~/.pyenv/versions/3/lib/python3.12")
		w.Write(".venv/pyvenv.cfg", "")
		interpreter := w.Symlink(install(w, "/bin/sh", "~/.pyenv/versions/3/bin/python3"), ".venv/bin/python")
		w.Write("tool", "#!"+interpreter+"\necho it ran\n")
		suite("policy: standard", starts("./tool")).Expect(0, "it ran")
	})
}

func TestATestCopiesAPackageWithItsBytecode(t *testing.T) {
	atBothLevels(t, func(w *world.World, suite func(keys, code string) world.Result) {
		w.Write("pkg/__pycache__/a.cpython-311.pyc", "")
		const code = "import shutil; shutil.copytree('pkg', 'build'); shutil.rmtree('build')"
		w.Run(python(code)...).Expect(0)
		suite("policy: standard", code).Expect(0)
	})
}
