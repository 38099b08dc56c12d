//go:build integration && linux

// Package learn tests that one learning run writes the settings with which the next strict run is green.
package learn

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// learn runs scratch with --learn --write, and checks that the file only gained lines, and few. It returns the file.
func learn(t *testing.T, w *world.World, config string, code int, args ...string) string {
	t.Helper()
	w.Env["SCRATCH_GUARD"] = world.Level
	if config != "" {
		w.Write("scratch.yaml", config)
	}
	w.Scratch(append(args, "--learn", "--write")...).Expect(code)
	written := w.Read("scratch.yaml")
	for line := range strings.Lines(config) {
		assert.Contains(t, written, line)
	}
	assert.LessOrEqual(t, strings.Count(written, "\n")-strings.Count(config, "\n"), 25)
	assert.NotContains(t, written, w.Home)
	return written
}

// paste runs scratch, which must find violations, and makes the block that it prints the whole of scratch.yaml.
func paste(t *testing.T, w *world.World, args ...string) string {
	t.Helper()
	_, rest, _ := strings.Cut(w.Scratch(args...).Expect(3, "paste this").Stderr, "paste this")
	block := strings.Split(rest, "\n\n")[1] + "\n"
	w.Write("scratch.yaml", block)
	return block
}

func goTest(w *world.World, body string) {
	w.Write("go.mod", "module example.com/app\n\ngo 1.22\n")
	w.Write("app_test.go", "package app\n\nimport (\n\"os\"\n\"os/exec\"\n\"testing\"\n)\n\n"+
		"var _, _ = os.Args, exec.Command\n\nfunc TestIt(t *testing.T) {\n"+body+"\n}\n")
}

func TestABusyModuleIsGreenAfterOneRound(t *testing.T) {
	t.Parallel()
	world.Need(t, "git")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork()
		w.Write("go.mod", "module example.com/busy\n\ngo 1.22\n")
		w.Copy("magefiles/internal/e2e/learn/testdata/busy", ".")
		w.Run("git", "init", "-q").Expect(0)
		const config = "# Our tests.\ntest:\n    policy: strict\n    env: {MODE: test}  # why\n\n# The end.\n"
		written := learn(t, w, config, 0, "test")
		assert.NotContains(t, written, "ignore")
		w.Scratch("test").Expect(0, "strict")

		// The settings open nothing that was there before.
		w.Write("harm_test.go", fmt.Sprintf("package busy\n\nimport (\n\"os\"\n\"testing\"\n)\n\n"+
			"func TestHarm(t *testing.T) {\nos.Remove(\"go.mod\")\nos.ReadFile(%q)\n}\n", w.Path("~/notes.txt")))
		w.Scratch("test", "--", "-run", "Harm").Expect(3, "go.mod", "notes.txt")
		assert.FileExists(t, w.Path("go.mod"))
	})
}

func TestManyProgramsGetOneRuleThatStartsNothingInTheHome(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	body := ""
	for i := range 30 {
		script := w.Write(fmt.Sprintf("tools/tool%d", i), "#!/bin/sh\nuname\n")
		body += fmt.Sprintf("if err := exec.Command(%q).Run(); err != nil {\nt.Fatal(err)\n}\n", script)
	}
	goTest(w, body)
	assert.Contains(t, learn(t, w, "", 0, "test", "--policy", "strict"), "any: {run: <program> <rest>, ")
	w.Scratch("test").Expect(0, "strict")

	goTest(w, fmt.Sprintf("exec.Command(%q).Run()", w.Copy(world.Need(t, "uname"), "~/private/uname")))
	w.Scratch("test").Expect(3, "private/uname")
}

func TestHarmStaysRefusedOnceTheUserIgnoresIt(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		tool := w.Copy(world.Need(t, "uname"), "~/private/uname")
		start := fmt.Sprintf(`exec.Command("sh", "-c", %q)`, tool)
		if world.Level == "hook" { // it does not see what a shell starts
			start = fmt.Sprintf("exec.Command(%q)", tool)
		}
		goTest(w, fmt.Sprintf(`_, list := os.ReadDir(%[1]q + "/.aws")
_, read := os.ReadFile(%[1]q + "/notes.txt")
if _, err := os.Stat(%[1]q + "/.settings"); os.IsNotExist(err) {
os.WriteFile(%[1]q + "/.settings", nil, 0o600)
}
_, create := os.CreateTemp(%[1]q, "app-*.log")
for i, err := range []error{list, read, create, os.Remove("go.mod"), %[2]s.Run()} {
if err == nil {
t.Error(i, "went through")
}
}`, w.Home, start))
		before := w.Snapshot(".")
		w.Write("scratch.yaml", "test: {policy: strict}\n")
		w.Scratch("test", "--learn", "--write").Expect(3)
		assert.NotContains(t, w.Read("scratch.yaml"), "ignore")
		assert.NotContains(t, paste(t, w, "test", "--learn"), "allow")
		w.Scratch("test").Expect(0, "strict")
		w.AssertUnchanged(before)

		goTest(w, fmt.Sprintf("os.ReadFile(%q)", w.Path("~/.ssh/id_ed25519")))
		w.Scratch("test").Expect(3, "id_ed25519")
	})
}

func TestATemporaryNameOutsideIsGreenAfterOneRound(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("t.py", fmt.Sprintf(`import contextlib, tempfile
for make, prefix in (tempfile.mkstemp, "file-"), (tempfile.mkdtemp, "dir-"):
    with contextlib.suppress(OSError):
        make(prefix=prefix, dir=%q)
`, w.Mkdir(w.Dir+"/outside")))
	const config = "test:\n  suites:\n    s:\n      run: /usr/bin/python3 t.py\n      policy: standard\n"
	assert.Equal(t, config, learn(t, w, config, 3, "test", "s"))
	written := paste(t, w, "test", "s")
	assert.Contains(t, written, "/file-*")
	assert.Contains(t, written, "/dir-*")
	w.Scratch("test", "s").Expect(0)
}

func TestANodeSuiteIsGreenAfterOneRound(t *testing.T) {
	t.Parallel()
	world.Need(t, "node")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork()
		w.Write("app.test.js", `const test = require("node:test"), net = require("node:net");
test("sockets", (_, done) => {
  const server = net.createServer((c) => c.end()).listen(0, () =>
    net.connect(server.address().port, "127.0.0.1").on("close", () => server.close(done)));
});
test("programs", () => void require("node:child_process").execSync("uname | cat"));
test("files", () => require("node:fs").writeFileSync("result.txt", ""));
`)
		const config = "test:\n  suites:\n    js:\n      run: node --test  # all of them\n      policy: strict\n"
		learn(t, w, config, 0, "test", "js")
		w.Scratch("test", "js").Expect(0, "strict")
	})
}

func TestAnAppIsGreenAfterOneRoundAndStaysSo(t *testing.T) {
	t.Parallel()
	world.Need(t, "node")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork()
		w.Write("app.js", fmt.Sprintf(`const fs = require("node:fs"), net = require("node:net");
try { fs.readFileSync(%q); process.exit(1); } catch {}
try { fs.writeFileSync("app.pid", ""); } catch {}
net.createServer().on("error", () => {}).listen(9229, "127.0.0.1");
net.createServer().listen(process.env.PORT, "127.0.0.1");
`, w.Path("~/notes.txt")))
		const config = "apps:\n  web:\n    run: node app.js  # why\n    toolchains: [node]\n    suite: uname\n"
		assert.NotContains(t, learn(t, w, config, 3, "run", "web"), "ignore")
		paste(t, w, "run", "web", "--learn")
		for range 2 {
			w.Scratch("run", "web").Expect(0)
		}
		assert.FileExists(t, w.Path("app.pid"))
	})
}

func TestAFileThatCannotBeEditedSafelyStaysAsItWas(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	const config = "x-shared: &shared {policy: strict}\ntest: *shared\n"
	w.Write("scratch.yaml", config)
	goTest(w, `exec.Command("uname").Run()`)
	w.Scratch("test", "--learn", "--write").Expect(2, "scratch.yaml:2: ", "alias")
	assert.Equal(t, config, w.Read("scratch.yaml"))
}
