//go:build unix

package toolchain

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

const goEnv = "~/sdk/go/bin/go env -json GOROOT GOMODCACHE GOCACHE"

func withGo(t *testing.T, path ...string) *machine {
	m := newMachine(t, append(path, "sdk/go/bin")...)
	m.touch("sdk/go/bin/go", "sdk/go/pkg/tool/compile")
	m.answers[goEnv] = `{"GOROOT": "~/sdk/go", "GOMODCACHE": "~/go/pkg/mod", "GOCACHE": "~/.cache/go-build"}`
	return m
}

func TestGoSharesCachesAndStaysOffline(t *testing.T) {
	m := withGo(t)
	kit := m.resolve("go")
	assert.Equal(t, []string{m.at("sdk/go"), m.at("go/pkg/mod")}, kit.Read)
	assert.Equal(t, []string{m.at(".cache/go-build")}, kit.Write)
	assert.Equal(t, "off", kit.Env["GOPROXY"])
	assert.Equal(t, "missing", m.sees(kit, guard.Read, "go/pkg/mod/cache/vcs/1f/config"))
	assert.Equal(t, "violation", m.sees(kit, guard.Write, "go/pkg/mod/example.com/m@v1/m.go"))
	assert.Contains(t, m.asked[0].Env, "GOPROXY=off")

	t.Setenv("HOME", m.req.Home)
	config, err := os.UserConfigDir()
	require.NoError(t, err)
	mode, err := os.ReadFile(filepath.Join(config, "go/telemetry/mode"))
	require.NoError(t, err)
	assert.Equal(t, "off\n", string(mode))
}

func TestGoUsesTheVersionThatTheModuleChose(t *testing.T) {
	m := withGo(t)
	m.touch("go/pkg/mod/toolchain/bin/go")
	m.answers[goEnv] = `{"GOROOT": "~/go/pkg/mod/toolchain", "GOMODCACHE": "~/go/pkg/mod", "GOCACHE": "~"}`
	kit := m.resolve("go")
	assert.Equal(t, []string{m.at("go/pkg/mod/toolchain/bin")}, kit.Path)
	assert.Equal(t, []string{filepath.Join(m.req.Cache, "go-build")}, kit.Write,
		"a cache that is the home is not shared")
}

func TestRustGetsDownloadsButNoCredentials(t *testing.T) {
	m := newMachine(t, ".cargo/bin")
	const stable = ".rustup/toolchains/stable"
	m.touch(".cargo/bin/rustup", ".cargo/credentials.toml", ".cargo/registry/cache/x/a.crate",
		stable+"/bin/cargo", stable+"/lib/rustlib/components")
	require.NoError(t, os.Link(m.at(".cargo/bin/rustup"), m.at(".cargo/bin/cargo")))
	m.answers["~/.cargo/bin/rustup which cargo"] = "~/" + stable + "/bin/cargo"

	m.resolve("rust")
	kit := m.resolve("rust") // the second run finds the links of the first
	assert.Equal(t, []string{m.at(stable + "/bin")}, kit.Path)
	assert.Equal(t, m.at(".rustup"), kit.Env["RUSTUP_HOME"])
	assert.True(t, fspath.Below(kit.Env["CARGO_TARGET_DIR"], m.req.Cache))
	assert.FileExists(t, filepath.Join(kit.Env["CARGO_HOME"], "registry/cache/x/a.crate"))
	assert.NoFileExists(t, filepath.Join(kit.Env["CARGO_HOME"], "credentials.toml"))
	assert.Equal(t, "yes", m.sees(kit, guard.Read, ".cargo/registry/cache/x/a.crate"))
	assert.Equal(t, "denied", m.sees(kit, guard.Write, ".cargo/registry/cache/x/a.crate"))
	assert.Equal(t, "violation", m.sees(kit, guard.Read, ".cargo/credentials.toml"))
	assert.Equal(t, "missing", m.sees(kit, guard.Read, ".cargo/config.toml"))
}

func TestLinkLeftInTheCacheIsNotFollowed(t *testing.T) {
	m := newMachine(t)
	m.touch(".cargo/registry/cache/x/a.crate", "documents/letter")
	require.NoError(t, os.MkdirAll(m.req.Cache, 0o755))
	require.NoError(t, os.Symlink(m.at("documents"), filepath.Join(m.req.Cache, "rust")))
	m.req.Names = []string{"rust"}
	_, err := Resolve(t.Context(), m.req)
	require.ErrorContains(t, err, filepath.Join(m.req.Cache, "rust"))
	assert.NoDirExists(t, m.at("documents/cargo"))
}

func TestNodeWritesOnlyItsCaches(t *testing.T) {
	m := newMachine(t, ".nvm/versions/node/v22/bin")
	m.touch(".nvm/versions/node/v22/bin/node", ".nvm/versions/node/v22/include/node/node.h",
		"src/app/node_modules/vite/index.js", "src/app/web/package.json")
	m.req.Dir = m.at("src/app/web")
	kit := m.resolve("node")
	assert.Equal(t, []string{m.at(".nvm/versions/node/v22")}, kit.Read)
	assert.True(t, kit.ListAbove)
	assert.Equal(t, "yes", m.sees(kit, guard.Write, "src/app/node_modules/.vite/deps/x.js"))
	assert.Equal(t, "violation", m.sees(kit, guard.Write, "src/app/node_modules/vite/index.js"))
}

func TestVirtualEnvironmentBringsTheInstallThatMadeIt(t *testing.T) {
	m := newMachine(t, ".virtualenvs/app/bin")
	m.touch(".virtualenvs/app/pyvenv.cfg", ".pyenv/versions/3.12/bin/python3.12",
		".pyenv/versions/3.12/lib/python3.12/os.py",
		"src/app/.venv/pyvenv.cfg", "pythons/3.13/bin/python3.13", "pythons/3.13/lib/python3.13/os.py")
	m.link(".virtualenvs/app/bin/python", ".pyenv/versions/3.12/bin/python3.12")
	m.link("src/app/.venv/bin/python", "pythons/3.13/bin/python3.13")
	kit := m.resolve("python")
	assert.Equal(t, m.at(".virtualenvs/app"), kit.Env["VIRTUAL_ENV"])
	for name, want := range map[string]string{
		".virtualenvs/app/lib/x.py": "yes", ".pyenv/versions/3.12/lib/python3.12/os.py": "yes",
		"pythons/3.13/lib/python3.13/os.py": "yes",
		".pyenv/lib/python312.zip":          "missing", "lib/python313.zip": "missing",
		".virtualenvs/app/pip.conf": "missing", ".virtualenvs/other/x.py": "violation", ".pypirc": "violation",
	} {
		assert.Equal(t, want, m.sees(kit, guard.Read, name), name)
	}
}

func TestJavaIsToldOfTheScratchFolders(t *testing.T) {
	m := newMachine(t, ".sdkman/candidates/java/current/bin")
	m.touch(".sdkman/candidates/java/21/bin/java", ".sdkman/candidates/java/21/release")
	m.link(".sdkman/candidates/java/current", ".sdkman/candidates/java/21")
	m.req.Home, m.req.Tmp = "/scratch/a b", "/scratch/tmp"
	kit := m.resolve("java")
	assert.Equal(t, `"-Duser.home=/scratch/a b" -Djava.io.tmpdir=/scratch/tmp -XX:-UsePerfData`,
		kit.Env["JAVA_TOOL_OPTIONS"])
	assert.Equal(t, m.at(".sdkman/candidates/java/21"), kit.Env["JAVA_HOME"])
	assert.Equal(t, "yes", m.sees(kit, guard.Read, ".sdkman/candidates/java/21/lib/modules"))
}

func TestTestsMayWriteNothingOutsideTheirCacheButAddToGosBuildCache(t *testing.T) {
	m := withGo(t)
	m.touch("src/app/node_modules/vite/index.js")
	m.req.Test = true
	kit := m.resolve("go", "rust", "node", "python", "java")
	assert.Equal(t, []string{m.at(".cache/go-build")}, kit.AddOnly)
	for _, dir := range kit.Write {
		assert.True(t, fspath.Below(dir, m.req.Cache) || dir == kit.AddOnly[0], dir)
	}
	assert.False(t, fspath.WithinAny(kit.Env["GOPATH"], kit.Write))
	for _, name := range []string{"GOCACHE", "CARGO_HOME", "CARGO_TARGET_DIR"} {
		assert.True(t, fspath.WithinAny(kit.Env[name], kit.Write), name)
	}
}
