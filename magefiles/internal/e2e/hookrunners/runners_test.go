//go:build integration && linux

package hookrunners

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAccidentsAreBlockedAndNamedWithTheirLines(t *testing.T) {
	eachRunner(t, func(t *testing.T, r runner) {
		world.Each(t, func(t *testing.T, w *world.World) {
			w.Copy(testdata+r.name, ".")
			server := surround(t, w)
			for _, policy := range []string{"standard", "strict"} {
				r.configure(w, "policy: "+policy)
				before := w.Snapshot()
				got := guarded(t, w, guard.Hook, 3, r.accidents)
				sites, tests := r.marked(w, policy)
				assert.Equal(t, sites, got.sites(), "%s\n%s", policy, got.Result)
				assertHappened(t, got.Result, append(tests, "inherited"), false)
				got.Expect(3, "raw system calls", "ended")
				w.AssertUnchanged(before)
				assert.Empty(t, w.Roots())
				assert.Len(t, w.Processes(), 1, "only the developer's server is left")
			}

			control := r.unguarded(w, r.accidents).Expect(0)
			for _, policy := range []string{"standard", "strict"} {
				_, tests := r.marked(w, policy)
				assertHappened(t, control, append(tests, "inherited"), true)
			}
			server.Wait()
			assert.NoDirExists(t, w.Path("~/.config/app"), "without the guard, XDG_CONFIG_HOME is the real one")
		})
	})
}

// results matches what the ordinary tests print about each of their calls.
var results = regexp.MustCompile(`result .*`)

func TestAllowedCallsGiveTheSameResults(t *testing.T) {
	eachRunner(t, func(t *testing.T, r runner) {
		world.Each(t, func(t *testing.T, w *world.World) {
			w.Copy(testdata+r.name, ".")
			r.configure(w, "policy: standard")
			hooked := results.FindAllString(guarded(t, w, guard.Hook, 0, r.ordinary).Stdout, -1)
			w.AssertNothingLeft()
			plain := results.FindAllString(r.unguarded(w, r.ordinary).Expect(0).Stdout, -1)
			require.Greater(t, len(plain), 30)
			assert.Equal(t, plain, hooked)
		})
	})
}

func TestLeasesListedProgramsAndAdviceWorkUnderStrict(t *testing.T) {
	files := map[string]struct{ file, text, test string }{
		"python": {"test_strict.py", `import socket, subprocess
def test_strict():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    subprocess.run(["node", "child.js"])
`, "test_strict.py::test_strict"},
		"node": {"test/strict.mjs", `import { spawnSync } from "node:child_process";
import { createServer } from "node:net";
const server = createServer().listen(0, "127.0.0.1", () => server.close());
spawnSync("python3", ["-I", "child.py"], { stdio: "inherit" });
`, "test/strict.mjs"},
	}
	eachRunner(t, func(t *testing.T, r runner) {
		w, f := world.Unprivileged(t), files[r.name]
		w.Env["PATH"] = strings.Replace(w.Env["PATH"], ":", ":/usr/bin:", 1)
		w.Files(map[string]string{
			f.file:     f.text,
			"child.js": `try { console.log(require("fs").readFileSync("../../notes.txt", "utf8")) } catch {}`,
			"child.py": `print(open("../../notes.txt").read())`,
		})
		const programs = "programs: {node: {run: node child.js}, python3: {run: python3 -I child.py}}"
		r.configure(w, programs+`, lease: ["`+f.test+`"]`)
		got := guarded(t, w, guard.Hook, 3, f.file)
		got.Lacks("decoy notes")
		require.Len(t, got.Violations, 1, "%s", got.Result)
		v := got.Violations[0]
		assert.Equal(t, []string{f.test, f.file, guard.ReasonHome}, []string{v.Test, v.File, v.Reason})
		assert.Equal(t, strings.Count(f.text, "\n"), v.Line, "the line that started the child")

		_, rest, _ := strings.Cut(got.Stderr, "paste this into scratch.yaml")
		paragraphs := strings.Split(rest, "\n\n")
		require.Greater(t, len(paragraphs), 1, "no block of YAML\n%s", got.Result)
		w.Write("scratch.yaml", paragraphs[1]+"\n")
		guarded(t, w, guard.Hook, 0, f.file).Lacks("decoy notes")
		r.unguarded(w, f.file).Expect(0, "decoy notes")
	})
}

func TestADatabaseThatMayNotBeWrittenIsReadAtBothLevels(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Write("db.py", `import sqlite3
db = sqlite3.connect("a #1.db")
print("tables:", db.execute("select count(*) from sqlite_master").fetchone()[0])
try:
    db.execute("create table t%d (a)" % db.execute("pragma schema_version").fetchone())
except sqlite3.OperationalError as error:
    print(error)
`)
	r := runner{run: "/usr/bin/python3"}
	r.unguarded(w, "db.py").Expect(0, "tables: 0").Lacks("readonly")
	before := w.Read("a #1.db")
	for _, level := range []guard.Level{guard.Kernel, guard.Hook} {
		r.configure(w, `policy: standard, ignore: {write: ["a #1.db"]}`)
		guarded(t, w, level, 0, "db.py").Expect(0, "tables: 1", "readonly database")
	}
	r.configure(w, "policy: standard")
	assert.Len(t, guarded(t, w, guard.Hook, 3, "db.py").Violations, 1)
	assert.Equal(t, before, w.Read("a #1.db"))
}

func TestAMissingOrUnknownFunctionFailsTheRunWithItsName(t *testing.T) {
	t.Parallel()
	world.Need(t, "node")
	w := world.Unprivileged(t)
	// Both run before the asker does: a .pth file, and an earlier --require.
	w.Run("/usr/bin/python3", "-m", "venv", "--without-pip", ".venv").Expect(0)
	packages := w.Run(".venv/bin/python", "-c", "import site; print(end=site.getsitepackages()[0])").Expect(0).Stdout
	w.Write(packages+"/lacking.pth", "import posix; del posix.mkfifo\n")
	runner{run: `.venv/bin/python -c "print(6 * 7, 'ran')"`}.configureQuoted(w)
	guardedFailure(w).Expect(1, "cannot be hooked", "mkfifo").Lacks("42 ran")

	w.Write("lacking.cjs", `delete process.binding("fs").rename;`)
	w.Write("bin/node", "#!/bin/sh\nNODE_OPTIONS=\"--require ./lacking.cjs $NODE_OPTIONS\" exec node \"$@\"\n")
	w.Run("chmod", "+x", "bin/node").Expect(0)
	runner{run: `bin/node -e "console.log(6 * 7, 'ran')"`}.configureQuoted(w)
	guardedFailure(w).Expect(1, "cannot be hooked", "fs.rename is missing").Lacks("42 ran")

	w.Write("lacking.cjs", `process.binding("fs").shred = process.binding("tcp_wrap").TCP.prototype.dial = () => {};`)
	guardedFailure(w).Expect(1, "cannot be hooked", "does not know (fs.shred, TCP.dial)").Lacks("42 ran")

	// A runner that drops the variable is not taken for guarded.
	w.Write("bin/node", "#!/bin/sh\nNODE_OPTIONS= exec node \"$@\"\n")
	guardedFailure(w).Expect(1, "nothing was guarded")
}

// configureQuoted is configure for a command that YAML needs in a block.
func (r runner) configureQuoted(w *world.World) {
	w.Write("scratch.yaml", "test:\n  packages: []\n  suites:\n    s:\n      policy: standard\n      run: "+r.run+"\n")
}

func guardedFailure(w *world.World) world.Result {
	return w.Do(world.Cmd{Args: []string{"scratch", "test", "s"}, Env: []string{"SCRATCH_GUARD=hook"}})
}

// The newest Node copies or lists a whole tree in one native call.
func TestEachEntryOfATreeIsJudged(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Env["SCRATCHKIT_TEST_LANDLOCK_ABI"] = "0"
	outside := w.Mkdir(w.Dir + "/outside")
	w.Files(map[string]string{"tree/a/file": "text", "tree.mjs": `
import { cp, readdir, symlink } from "node:fs/promises";
const copy = process.env.TMPDIR + "/copy", show = (error) => error.code;
await cp("tree", copy, { recursive: true });
console.log("own", await readdir(copy, { recursive: true }));
console.log("copy", await cp("tree", process.argv[2] + "/copy", { recursive: true }).catch(show));
await symlink(process.argv[3], copy + "/link");
console.log("list", await readdir(copy, { recursive: true }).catch(show));
`})
	r := runner{run: world.Need(t, newestNode) + " tree.mjs"}
	r.configure(w, "policy: standard")
	guarded(t, w, guard.Hook, 3, outside, w.Path("~/.ssh")).
		Expect(3, "own [ 'a', 'a/file' ]", "copy EACCES").Lacks("link/id_ed25519")
	assert.NoDirExists(t, outside+"/copy")
	w.Run(newestNode, "tree.mjs", outside, w.Path("~/.ssh")).Expect(0, "link/id_ed25519")
	assert.FileExists(t, outside+"/copy/a/file")
}
