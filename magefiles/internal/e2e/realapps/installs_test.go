//go:build integration && linux

package realapps_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const secret = "decoy-token"

// install copies a program of this machine to a path in the home.
func install(t *testing.T, w *world.World, program, to string) {
	t.Helper()
	from, err := filepath.EvalSymlinks(need(t, w, program))
	require.NoError(t, err)
	w.Copy(from, to)
}

// manager writes a stand-in version manager. Like the real ones, it finds its
// installs through HOME, so a scratch home breaks it.
func manager(w *world.World, path, bin string) string {
	return w.Write(path, fmt.Sprintf(`#!/bin/sh
bin="$HOME/%s"
[ -d "$bin" ] || { echo "no version is installed" >&2; exit 1; }
[ "${0##*/}" = %s ] || exec "$bin/${0##*/}" "$@"
verb=$1 program=$bin/$2
shift 2
[ "$verb" = which ] && echo "$program" || exec "$program" "$@"
`, bin, filepath.Base(path)))
}

func shim(w *world.World, path, manager string) {
	w.Write(path, fmt.Sprintf("#!/bin/sh\nexec %q exec \"${0##*/}\" \"$@\"\n", manager))
}

func firstOnPath(w *world.World, dir string) { w.Env["PATH"] = w.Path(dir) + ":" + w.Env["PATH"] }

// assertCredentials has the app's init print two files: one inside the install,
// which must read as missing, and one beside it, which is a violation.
func assertCredentials(t *testing.T, w *world.World, app, inside, beside string) {
	t.Helper()
	config := w.Read("scratch.yaml")
	show := func(file, level string) world.Result {
		w.Write(file, "# "+secret+"\n")
		// The init fails, so that the run shows its output and goes no further.
		w.Write("scratch.yaml",
			config+fmt.Sprintf("    guard: %s\n    init: [[sh, -c, 'cat %s; exit 1']]\n", level, w.Path(file)))
		return w.Scratch("run", app)
	}
	show(inside, "kernel").Expect(4, "No such file").Lacks(secret)
	show(inside, "landlock").Expect(4).Lacks(secret)
	show(beside, "kernel").Expect(3, "read "+w.Path(beside)).Lacks(secret)
	show(beside, "env").Expect(4, secret)
	w.Write("scratch.yaml", config)
}

// assertToolchainIsWhatMendsIt shows the accident: a scratch home alone breaks the install.
func assertToolchainIsWhatMendsIt(t *testing.T, w *world.World, name string, code int) {
	t.Helper()
	setting := "toolchains: [" + name + "]"
	drop(t, w, setting)
	w.Scratch("run", name).Expect(code, setting)
	w.Env["SCRATCH_GUARD"] = "env"
	w.Scratch("run", name).Expect(4, "no version is installed")
}

// pyenv installs a copy of this machine's Python, and returns its prefix.
func pyenv(t *testing.T, w *world.World) string {
	t.Helper()
	const prefix = "~/.pyenv/versions/3"
	need(t, w, "python3")
	const printLibrary = "import os; print(os.path.dirname(os.__file__))"
	library := strings.TrimSpace(w.Run("python3", "-c", printLibrary).Expect(0).Stdout)
	install(t, w, "python3", prefix+"/bin/python3")
	w.Copy(library, prefix+"/lib/"+filepath.Base(library))
	shim(w, "~/.pyenv/shims/python3", manager(w, "~/.pyenv/libexec/pyenv", ".pyenv/versions/3/bin"))
	firstOnPath(w, "~/.pyenv/shims")
	return prefix
}

func TestPythonUnderPyenv(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	example(t, w, "python", "curl")
	prefix := pyenv(t, w)
	w.Write("server.py", fmt.Sprintf("import os\nassert os.__file__.startswith(%q)\n", w.Path(prefix))+
		w.Read("server.py"))
	// The suite keeps the caller's environment, in which the shim works.
	w.Write("suite.sh", w.Read("suite.sh")+"python3 -B -c pass\n")

	before := w.Snapshot()
	w.Scratch("run", "python").Expect(0, "1 exception inside the real home", "read "+w.Path(prefix)+"\n")
	w.AssertUnchanged(before)
	assertCredentials(t, w, "python", prefix+"/pip.conf", "~/.pypirc")
	assertToolchainIsWhatMendsIt(t, w, "python", 3)
}

func TestPythonInAVirtualEnvironment(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	example(t, w, "python", "python3", "curl")
	const venv = "~/.virtualenvs/app"
	w.Run("python3", "-m", "venv", "--without-pip", w.Path(venv)).Expect(0)
	packages, err := filepath.Glob(w.Path(venv, "lib/*/site-packages"))
	require.NoError(t, err)
	require.Len(t, packages, 1)
	w.Write(packages[0]+"/only_here.py", "")
	w.Write("server.py", "import only_here\n"+w.Read("server.py"))
	firstOnPath(w, venv+"/bin")

	before := w.Snapshot()
	w.Scratch("run", "python").Expect(0, "read "+w.Path(venv)+"\n")
	w.AssertUnchanged(before)
}

func TestNodeUnderEachManager(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prefix string
		setup  func(w *world.World, bin string)
	}{
		"nvm":   {".nvm/versions/node/v20", func(w *world.World, bin string) { firstOnPath(w, "~/"+bin) }},
		"local": {".local", func(w *world.World, bin string) { firstOnPath(w, "~/"+bin) }},
		"asdf": {".asdf/installs/nodejs/20", func(w *world.World, bin string) {
			shim(w, "~/.asdf/shims/node", manager(w, "~/.asdf/bin/asdf", bin))
			firstOnPath(w, "~/.asdf/shims")
		}},
		"mise": {".local/share/mise/installs/node/20", func(w *world.World, bin string) {
			w.Symlink(manager(w, "~/.local/bin/mise", bin), "~/.local/share/mise/shims/node")
			firstOnPath(w, "~/.local/share/mise/shims")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.Unprivileged(t)
			need(t, w, "curl")
			prefix := "~/" + c.prefix
			install(t, w, "node", prefix+"/bin/node")
			w.Mkdir(prefix + "/lib/node_modules")
			c.setup(w, c.prefix+"/bin")
			w.Files(map[string]string{
				"server.js": `require("http").createServer((_, reply) => ` +
					`reply.end(process.execPath)).listen(process.env.PORT, "127.0.0.1");`,
				"scratch.yaml": "guard: kernel\napps:\n  node:\n    run: node server.js\n" +
					"    suite: curl -fsS $SCRATCH_URL\n    toolchains: [node]\n",
			})
			litter(w)
			w.Scratch("run", "node").Expect(0, w.Path(prefix, "bin/node"), "inside the real home")
			assertCredentials(t, w, "node", prefix+"/etc/npmrc", "~/.local/share/keyrings/login")
		})
	}
}

func TestRustUnderRustupWithADownloadedCrate(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	example(t, w, "rust", "cargo", "cc", "curl", "git")
	const prefix = "~/.rustup/toolchains/stable"
	install(t, w, "cargo", prefix+"/bin/cargo")
	w.Symlink(need(t, w, "rustc"), prefix+"/bin/rustc")
	w.Mkdir(prefix + "/lib/rustlib")
	rustup := manager(w, "~/.cargo/bin/rustup", ".rustup/toolchains/stable/bin")
	w.Symlink(rustup, "~/.cargo/bin/cargo")
	w.Symlink(rustup, "~/.cargo/bin/rustc")
	firstOnPath(w, "~/.cargo/bin")

	// Once fetched, the crate exists only in cargo's own cache.
	crate := w.Tmp + "/greeting"
	w.Files(map[string]string{
		crate + "/Cargo.toml": "[package]\nname = \"greeting\"\nversion = \"0.1.0\"\n",
		crate + "/src/lib.rs": "pub const TEXT: &str = \"hello\";\n",
		"Cargo.toml": w.Read("Cargo.toml") +
			fmt.Sprintf("[dependencies]\ngreeting = { git = \"file://%s\" }\n", crate),
		"src/main.rs": w.Read("src/main.rs") + "const _: &str = greeting::TEXT;\n",
	})
	const commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm crate"
	w.Do(world.Cmd{Args: []string{"sh", "-c", commit}, Dir: crate}).Expect(0)
	w.Run("cargo", "fetch").Expect(0)
	w.Run("rm", "-rf", crate).Expect(0)

	before := w.Snapshot()
	w.Scratch("run", "rust").Expect(0, "read "+w.Path(prefix)+"\n", "read "+w.Path("~/.cargo/git/db"))
	w.AssertUnchanged(before)

	// The next run builds nothing.
	p := w.Start("scratch", "up", "rust")
	p.WaitFor("Running")
	p.SoFar().Lacks("Compiling")

	assertCredentials(t, w, "rust", "~/.cargo/config.toml", "~/.cargo/credentials.toml")
	assertToolchainIsWhatMendsIt(t, w, "rust", 4)
}

func TestGoWithItsModuleCacheInTheHome(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.UseRealGOROOT()
	example(t, w, "go", "curl")
	const module = "golang.org/x/mod"
	version := strings.Fields(strings.SplitAfter(w.Read(world.Repo("go.mod")), module)[1])[0]
	w.Env["GOMODCACHE"] = w.Path("~/go/pkg/mod")
	w.Write("version.go", "package main\n\nimport _ \""+module+"/semver\"\n")
	w.Do(world.Cmd{Args: []string{"go", "get", module + "@" + version}, Env: []string{"GOPROXY=" + world.ModProxy(t)}}).
		Expect(0)
	// The toolkit runs go env itself, and that must not write to the home either.
	w.Run("rm", "-r", w.Path("~/.config/go")).Expect(0)

	before := w.Snapshot()
	w.Scratch("run", "go").Expect(0, "read "+w.Path("~/go/pkg/mod")+"\n")
	w.AssertUnchanged(before)
	assertCredentials(t, w, "go", "~/go/pkg/mod/cache/vcs/1f/config", "~/.netrc")
}
